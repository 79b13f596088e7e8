// Pipelines, pools, fork-join, broadcasts and crowds.
package main

import (
	"sync"
	"time"
)

func source(out chan int64, cost int64) {
	for v := int64(1); v <= given.n; v++ {
		out <- work(v, cost)
	}
	close(out)
}

func stage(in, out chan int64, cost int64) {
	for v := range in {
		out <- work(v, cost)
	}
}

func drain(c chan int64, count int64) (all int64) {
	for range count {
		all ^= <-c
	}
	return
}

func pair() {
	c, all := make(chan int64, given.param[1]), int64(0)
	go source(c, given.param[0])
	for range given.n {
		all ^= work(<-c, given.param[0])
	}
	check(all, work(work(xorUpTo(given.n), given.param[0]), given.param[0]))
	reportWall(given.n)
}

func pipeline() {
	c, want := make(chan int64, given.param[1]), xorUpTo(given.n)
	go source(c, 0)
	for range 4 {
		next := make(chan int64, given.param[1])
		go stage(c, next, given.param[0])
		want, c = work(want, given.param[0]), next
	}
	check(drain(c, given.n), want)
	reportWall(given.n)
}

func stagePool() {
	jobs, results := make(chan int64, given.param[1]), make(chan int64, given.param[1])
	go source(jobs, 0)
	for range 8 {
		go stage(jobs, results, given.param[0])
	}
	check(drain(results, given.n), work(xorUpTo(given.n), given.param[0]))
	reportWall(given.n)
}

func shifting() {
	jobs, results := make(chan int64, given.param[0]), make(chan int64, given.param[0])
	go source(jobs, 0)
	for range 8 {
		go func() {
			for v := range jobs {
				if v%110000 >= 100000 {
					work(v, 2000)
				}
				results <- v
			}
		}()
	}
	check(drain(results, given.n), xorUpTo(given.n))
	reportWall(given.n)
}

func overlap() {
	jobs, results, all := make(chan int64, 1), make(chan int64, 1), int64(0)
	go stage(jobs, results, given.param[0]*1000)
	for v := int64(1); v <= given.n; v++ {
		work(v, given.param[1]*1000)
		jobs <- v
		work(v, given.param[0]*1000)
		all ^= <-results
	}
	check(all, work(xorUpTo(given.n), given.param[0]*1000))
	reportWall(given.n)
}

// A slot is a value on a cache line of its own.
type slot struct {
	sync.Mutex
	value int64
	_     [48]byte
}

var slots [64]slot

func forkjoin() {
	var all, next int64
	var group sync.WaitGroup
	for round := range given.n {
		work(round, given.param[2]*1000)
		for k := range given.param[0] {
			next++
			slots[k].value = next
			group.Go(func() { slots[k].value = work(slots[k].value, given.param[1]*1000) })
		}
		group.Wait()
		for k := range given.param[0] {
			all ^= slots[k].value
		}
	}
	check(all, work(xorUpTo(next), given.param[1]*1000))
	reportWall(given.n)
}

// fanOut sends 1 to N to each of that many goroutines, which work on every value.
func fanOut(count, capacity, cost int64) {
	mailboxes, done := make([]chan int64, count), make(chan int64, count)
	for k := range mailboxes {
		mailbox := make(chan int64, capacity)
		mailboxes[k] = mailbox
		go func() {
			all := int64(0)
			for v := range mailbox {
				all ^= work(v, cost)
			}
			done <- all
		}()
	}
	for v := range given.n {
		for _, mailbox := range mailboxes {
			mailbox <- v + 1
		}
	}
	want := work(xorUpTo(given.n), cost)
	for _, mailbox := range mailboxes {
		close(mailbox)
		check(<-done, want)
	}
	reportWall(given.n * count)
}

func broadcast()  { fanOut(1000, given.param[1], given.param[0]) }
func throughput() { fanOut(given.param[0], 1024, given.param[1]) }

//go:noinline
func waitInBigFrame(gate chan int64, k int64) int64 {
	var frame [65536]byte
	frame[k] = 1
	<-gate
	return int64(frame[k])
}

func crowd() {
	out := make(chan int64, given.param[0])
	for range given.n {
		gate, count := make(chan int64), int64(0)
		for k := range given.param[0] {
			go func() {
				out <- 0
				if given.param[1] > 0 {
					out <- waitInBigFrame(gate, k%65536)
				} else {
					out <- 1 + <-gate
				}
			}()
		}
		drain(out, given.param[0])
		close(gate)
		for range given.param[0] {
			count += <-out
		}
		check(count, given.param[0])
		time.Sleep(time.Duration(given.param[2]) * time.Millisecond)
	}
	if given.param[2] > 0 {
		reportCPU(given.n * given.param[0])
	} else {
		reportWall(given.n * given.param[0])
	}
}
