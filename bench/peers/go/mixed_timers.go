// Timers, bursts and blocking calls.
package main

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

func getLimited(c chan int64, timer *time.Timer) int64 {
	for {
		timer.Reset(time.Duration(given.param[0]) * time.Microsecond)
		select {
		case v := <-c:
			return v
		case <-timer.C:
		}
	}
}

func timerCancel() {
	var tally atomic.Int64
	runAll(16, func(int64) {
		ping, pong := make(chan int64), make(chan int64)
		go func() {
			timer := time.NewTimer(time.Hour)
			for range given.n {
				pong <- getLimited(ping, timer) + 1
			}
		}()
		runtime.Gosched() // the partner waits first, so that the receives block
		timer, v := time.NewTimer(time.Hour), int64(0)
		for range given.n {
			ping <- v
			v = getLimited(pong, timer)
		}
		tally.Add(v)
	})
	check(tally.Load(), 16*given.n)
	reportWall(16 * given.n)
}

func sleeping() {
	runAll(given.param[0], func(k int64) {
		span := time.Duration(given.param[1]*1000 + given.param[1]*1000*k/given.param[0])
		for range given.n {
			due := time.Now().Add(span)
			time.Sleep(span)
			late := time.Since(due)
			check(late >= 0, true)
			sample(late)
		}
	})
	reportCPU(given.param[0] * given.n)
}

func bursty() {
	var all, next int64
	jobs, results := make(chan int64, given.param[0]), make(chan int64, given.param[0])
	for range 8 {
		go stage(jobs, results, given.param[1]*1000)
	}
	for range given.n {
		time.Sleep(2 * time.Millisecond)
		began := time.Now()
		for range given.param[0] {
			next++
			jobs <- next
		}
		all ^= drain(results, given.param[0])
		sample(time.Since(began))
	}
	check(all, work(xorUpTo(next), given.param[1]*1000))
	reportCPU(given.n)
}

func heartbeat() {
	var lastBeat, longestGap atomic.Int64
	beat := func() {
		now := int64(time.Since(wallStart))
		if gap := now - lastBeat.Swap(now); gap > longestGap.Load() {
			longestGap.Store(gap)
		}
	}
	jobs, results := make(chan int64, given.param[0]), make(chan int64, given.param[0])
	go func() {
		for {
			time.Sleep(time.Millisecond)
			beat()
		}
	}()
	go source(jobs, 0)
	for range 4 {
		go stage(jobs, results, given.param[1]*1000)
	}
	all := drain(results, given.n)
	beat()
	check(all, work(xorUpTo(given.n), given.param[1]*1000))
	reportFigure(float64(longestGap.Load()), "max-ns", given.n)
}

// syscall.Syscall is how Go makes a call that may block.
func blocking() {
	runAll(given.param[0], func(int64) {
		for range given.n {
			if given.param[1] > 0 {
				for syscall.Nanosleep(&syscall.Timespec{Nsec: given.param[1] * 1000}, nil) == syscall.EINTR {
				}
			} else {
				_, _, status := syscall.Syscall(syscall.SYS_GETPPID, 0, 0, 0)
				check(status, 0)
			}
		}
	})
	reportWall(given.param[0] * given.n)
}
