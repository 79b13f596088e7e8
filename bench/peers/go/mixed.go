// The names, work, clocks and reports of the mixed workloads.
package main

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var families = map[string]func(){
	"pair": pair, "pipeline": pipeline, "pool": stagePool, "shifting": shifting, "overlap": overlap,
	"forkjoin": forkjoin, "broadcast": broadcast, "throughput": throughput, "crowd": crowd,
	"mutex": mutex, "buffer": buffer, "striped": striped, "barrier": barrier,
	"shards": shards, "big": big, "chameneos": chameneos, "bank": bank,
	"timercancel": timerCancel, "sleep": sleeping, "bursty": bursty, "heartbeat": heartbeat, "blocking": blocking,
	"server": server, "tcprr": tcpRR, "churn": churn, "tcpbulk": tcpBulk, "udp": udp,
	"fileread": fileRead, "fileopen": fileRead, "filewrite": fileWrite, "smallfile": smallFile,
	"readlines": readLines, "writelines": writeLines, "pipe": pipe, "child": child,
	"tlshandshake": tlsHandshake, "tlsbulk": tlsBulk,
}

// given is what the command line asks for.
var given struct {
	n      int64
	param  [3]int64
	metric string
}

var (
	wallStart   time.Time
	cpuStart    float64
	samples     [1 << 20]time.Duration
	sampleCount atomic.Int64
)

// runMixed runs the workload FAMILY-A-B-C:METRIC and exits. It returns if there is no such workload.
func runMixed(name string, n int64) {
	name, given.metric, _ = strings.Cut(name, ":")
	words := strings.SplitN(name, "-", 1+len(given.param))
	for i, word := range words[1:] {
		var err error
		if given.param[i], err = strconv.ParseInt(word, 10, 64); err != nil {
			return
		}
	}
	if run := families[words[0]]; run != nil {
		given.n = n
		restartClocks()
		run()
	}
}

// work computes for about that long. A round takes about 1.4 ns.
//
//go:noinline
func work(seed, nanoseconds int64) int64 { return xorshift(seed, nanoseconds*5/7) }

type random uint64

func (r *random) draw(below int64) int64 {
	*r = *r*6364136223846793005 + 1442695040888963407
	return int64(uint64(*r>>33) % uint64(below))
}

// runAll calls body(0), body(1), ... each on a goroutine of its own, and waits for the goroutines.
func runAll(count int64, body func(k int64)) {
	var group sync.WaitGroup
	for k := range count {
		group.Go(func() { body(k) })
	}
	group.Wait()
}

func benchFile(name string) string { return os.Getenv("BENCH_BIN") + "/" + name }

func restartClocks()               { wallStart, cpuStart = time.Now(), cpuNs() }
func cpuPer(count int64) float64   { return (cpuNs() - cpuStart) / float64(count) }
func sample(latency time.Duration) { samples[(sampleCount.Add(1)-1)%int64(len(samples))] = latency }

func reportPercentile(percent int) {
	if taken := samples[:min(int(sampleCount.Load()), len(samples))]; len(taken) > 0 {
		slices.Sort(taken)
		report(float64(taken[len(taken)*percent/100]), given.metric+"-ns")
	}
}

// reportFigure prints the figure, or else the metric that the workload's name asks for, and exits.
func reportFigure(figure float64, unit string, count int64) {
	switch given.metric {
	case "":
		report(figure, unit)
	case "cpu":
		report(cpuPer(count), "cpu-ns")
	case "p50":
		reportPercentile(50)
	case "p99":
		reportPercentile(99)
	}
	os.Exit(exitNoWorkload)
}

func reportWall(count int64) { reportFigure(nsPer(wallStart, count), "ns", count) }
func reportCPU(count int64)  { reportFigure(cpuPer(count), "cpu-ns", count) }
