// Workloads on what Go programs write for joins, races, scoped values and slow subscribers.
package main

import (
	"context"
	"reflect"
	"sync"
	"time"
)

// timeOnes calls step n times, and expects 1 from each call.
func timeOnes(n int64, step func() int64) float64 {
	start := time.Now()
	var sum int64
	for range n {
		sum += step()
	}
	check(sum, n)
	return nsPer(start, n)
}

func join(n int64) float64 {
	return timeOnes(n, func() int64 {
		result := make(chan int64, 1)
		go func() { result <- 1 }()
		return <-result
	})
}

func cancelAndJoin(n int64) float64 {
	return timeOnes(n, func() int64 {
		ctx, cancel := context.WithCancel(context.Background())
		result := make(chan int64, 1)
		go func() {
			<-ctx.Done()
			result <- 1
		}()
		cancel()
		return <-result
	})
}

func wholeCall(n int64) float64 {
	stop := make(chan int64)
	return timeOnes(n, func() int64 {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		result := make(chan int64, 1)
		go func(context.Context) { result <- 1 }(ctx)
		select {
		case value := <-result:
			return value
		case <-stop:
			cancel()
			return <-result
		}
	})
}

func race(n int64) float64 {
	return timeOnes(n, func() int64 {
		ctx, cancel := context.WithCancel(context.Background())
		results := make(chan int64, 2)
		go func() {
			<-ctx.Done()
			results <- -1
		}()
		go func() { results <- 1 }()
		first := <-results
		cancel()
		<-results
		return first
	})
}

func any4(n int64) float64 {
	const senders = 4
	start := time.Now()
	cases := make([]reflect.SelectCase, senders+1)
	for i := range cases {
		values := make(chan int64)
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(values)}
		if i < senders {
			go func() {
				for value := int64(i); value < n; value += senders {
					values <- value
				}
			}()
		}
	}
	var sum int64
	for range n {
		_, value, _ := reflect.Select(cases)
		sum += value.Int()
	}
	check(sum, sumBelow(n))
	return nsPer(start, n)
}

func countWithDeferredUnlock(mutex *sync.Mutex, counter *int64) int64 {
	mutex.Lock()
	defer mutex.Unlock()
	*counter++
	return *counter - 1
}

func deferred(n int64) float64 {
	start := time.Now()
	var mutex sync.Mutex
	var counter, sum int64
	for range n {
		sum += countWithDeferredUnlock(&mutex, &counter)
	}
	check(sum, sumBelow(n))
	return nsPer(start, n)
}

type valueKey struct{}

// A context that is passed on to other functions lives on the heap.
//
//go:noinline
func readValue(ctx context.Context) int64 {
	return *ctx.Value(valueKey{}).(*int64)
}

func scopedValue(n int64) float64 {
	start := time.Now()
	var i, sum int64
	for ; i < n; i++ {
		sum += readValue(context.WithValue(context.Background(), valueKey{}, &i))
	}
	check(sum, sumBelow(n))
	return nsPer(start, n)
}

func cutOff(n int64) float64 {
	const subscribers, burst = 8, 64
	start := time.Now()
	queues := make([]chan int64, subscribers+1) // nobody reads the last
	for i := range queues {
		queues[i] = make(chan int64, capacity)
	}
	var sum int64
	for base := int64(0); base < n; base += burst {
		for value := base; value < base+burst; value++ {
			for i, queue := range queues {
				select {
				case queue <- value:
				default:
					close(queue)
					queues = append(queues[:i], queues[i+1:]...)
				}
			}
		}
		for _, queue := range queues[:subscribers] {
			for range burst {
				sum += <-queue
			}
		}
	}
	check(sum, subscribers*sumBelow(n))
	return nsPer(start, n)
}
