// Workloads on locks and on what Go programs build from them and from channels.
package main

import (
	"sync"
	"time"
)

const (
	capacity = 1024
	parties  = 8
)

// sumOfCrew runs so many goroutines, and adds up their results.
func sumOfCrew(size int64, member func(number int64) int64) int64 {
	sums := make(chan int64, size)
	for number := int64(0); number < size; number++ {
		go func(number int64) { sums <- member(number) }(number)
	}
	var total int64
	for i := int64(0); i < size; i++ {
		total += <-sums
	}
	return total
}

func mutex1(n int64) float64 {
	start := time.Now()
	var mutex sync.Mutex
	var counter int64
	check(sumOfCrew(1, func(int64) (sum int64) {
		for range n {
			mutex.Lock()
			sum += counter
			counter++
			mutex.Unlock()
		}
		return sum
	}), sumBelow(n))
	return nsPer(start, n)
}

func semaphore(n int64) float64 {
	start := time.Now()
	permits := make(chan struct{}, 2)
	rounds := n / parties
	check(sumOfCrew(parties, func(int64) (sum int64) {
		for i := int64(0); i < rounds; i++ {
			permits <- struct{}{}
			sum += i
			<-permits
		}
		return sum
	}), parties*sumBelow(rounds))
	return nsPer(start, n)
}

func condition(n int64) float64 {
	start := time.Now()
	var mutex sync.Mutex
	changed := sync.NewCond(&mutex)
	var counter int64
	check(sumOfCrew(2, func(number int64) (sum int64) {
		for i := int64(0); i < n; i++ {
			mutex.Lock()
			for counter%2 != number {
				changed.Wait()
			}
			sum += counter
			counter++
			changed.Signal()
			mutex.Unlock()
		}
		return sum
	}), sumBelow(2*n))
	return nsPer(start, n)
}

func ticker(n int64) float64 {
	const tickers = 1000
	start := cpuNs()
	rounds := n / tickers
	check(sumOfCrew(tickers, func(int64) (waits int64) {
		own := time.NewTicker(5 * time.Millisecond)
		defer own.Stop()
		for ; waits < rounds; waits++ {
			<-own.C
		}
		return waits
	}), rounds*tickers)
	return (cpuNs() - start) / float64(n)
}

func mvar(n int64) float64 { return rally(1, n) }

func priority(n int64) float64 {
	start := time.Now()
	high, low := make(chan int64, capacity), make(chan int64, capacity)
	for first, c := range []chan int64{high, low} {
		go func(first int64, c chan int64) {
			for v := first; v < n; v += 2 {
				c <- v
			}
		}(int64(first), c)
	}
	var sum int64
	for i := int64(0); i < n; i++ {
		var v int64
		select {
		case v = <-high:
		default:
			select {
			case v = <-high:
			case v = <-low:
			}
		}
		sum += v
	}
	check(sum, sumBelow(n))
	return nsPer(start, n)
}
