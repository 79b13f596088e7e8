// Goroutine and channel peer. See ../../README.md for the protocol.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
)

const exitNoWorkload = 3

var workloads = map[string]struct {
	run  func(n int64) float64
	unit string
}{
	"pingpong":   {pingpong, "ns/roundtrip"},
	"ring":       {ring, "ns/hop"},
	"spawn":      {spawn, "ns/thread"},
	"skynet":     {skynet, "ns/thread"},
	"select4":    {select4, "ns/msg"},
	"selectboth": {selectBoth, "ns/msg"},
	"timeout":    {timeout, "ns/roundtrip"},
	"mpmc":       {mpmc, "ns/msg"},
	"sieve":      {sieve, "ms"},
	"pool":       {pool, "ns/job"},
	"sleepers":   {sleepers, "cpu-ns/sleep"},
	"parked":     {parked, "bytes/thread"},
	"echo":       {echo, "cpu-ns/request"},
	"mutex1":     {mutex1, "ns/lock"},
	"semaphore":  {semaphore, "ns/permit"},
	"condition":  {condition, "ns/roundtrip"},
	"ticker":     {ticker, "cpu-ns/tick"},
	"mvar":       {mvar, "ns/roundtrip"},
	"priority":   {priority, "ns/msg"},
	"join":       {join, "ns/thread"},
	"cancel":     {cancelAndJoin, "ns/thread"},
	"call":       {wholeCall, "ns/call"},
	"race":       {race, "ns/race"},
	"any4":       {any4, "ns/msg"},
	"defer":      {deferred, "ns/lock"},
	"value":      {scopedValue, "ns/call"},
	"cutoff":     {cutOff, "ns/msg"},
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: PROGRAM WORKLOAD N WORKERS")
	os.Exit(2)
}

func positive(s string) int64 {
	v, err := strconv.ParseInt(s, 10, 64)
	if err != nil || v <= 0 {
		usage()
	}
	return v
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == "kv" {
		serveKV()
	}
	if len(os.Args) != 4 {
		usage()
	}
	n, workers := positive(os.Args[2]), positive(os.Args[3])
	runtime.GOMAXPROCS(int(workers))
	if w, ok := workloads[os.Args[1]]; ok {
		// The older timer channels are faster at these workloads.
		must(os.Setenv("GODEBUG", "asynctimerchan=1"))
		report(w.run(n), w.unit)
	}
	runMixed(os.Args[1], n)
	os.Exit(exitNoWorkload)
}
