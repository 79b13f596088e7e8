// Mutexes, conditions and barriers.
package main

import (
	"sync"
)

func barrier() {
	var arrived, passed int64
	change := sync.NewCond(new(sync.Mutex))
	runAll(given.param[0], func(int64) {
		for i := range given.n {
			work(i, given.param[1]*1000)
			change.L.Lock()
			if arrived++; arrived == given.param[0] {
				arrived, passed = 0, passed+1
				change.Broadcast()
			}
			for passed == i {
				change.Wait()
			}
			change.L.Unlock()
		}
	})
	check(passed, given.n)
	reportWall(given.n)
}

func mutex() {
	guarded := &slots[1]
	runAll(8, func(k int64) {
		for v := k + 1; v <= given.n; v += 8 {
			work(v, given.param[1])
			guarded.Lock()
			guarded.value ^= work(v, given.param[0])
			guarded.Unlock()
		}
	})
	check(guarded.value, work(xorUpTo(given.n), given.param[0]))
	reportWall(given.n)
}

func striped() {
	runAll(8, func(k int64) {
		r := random(k)
		for v := k + 1; v <= given.n; v += 8 {
			s, result := &slots[r.draw(64)], work(v, given.param[0])
			s.Lock()
			s.value ^= result
			s.Unlock()
		}
	})
	all := int64(0)
	for s := range slots {
		all ^= slots[s].value
	}
	check(all, work(xorUpTo(given.n), given.param[0]))
	reportWall(given.n)
}

func buffer() {
	const pairs, room = 4, 1024
	var mutex sync.Mutex
	var items [room]int64
	var head, count, total int64
	notEmpty, notFull := sync.NewCond(&mutex), sync.NewCond(&mutex)
	cost, capacity := given.param[0], given.param[1]
	put := func(v int64) {
		mutex.Lock()
		for count == capacity {
			notFull.Wait()
		}
		items[(head+count)%room] = v
		count++
		notEmpty.Signal()
		mutex.Unlock()
	}
	take := func() int64 {
		mutex.Lock()
		for count == 0 {
			notEmpty.Wait()
		}
		v := items[head%room]
		head, count = head+1, count-1
		notFull.Signal()
		mutex.Unlock()
		return v
	}
	runAll(2*pairs, func(k int64) {
		all := int64(0)
		for v := k/2 + 1; v <= given.n; v += pairs {
			if k%2 == 0 {
				put(work(v, cost))
			} else {
				all ^= work(take(), cost)
			}
		}
		mutex.Lock()
		total ^= all
		mutex.Unlock()
	})
	check(total, work(work(xorUpTo(given.n), cost), cost))
	reportWall(given.n)
}
