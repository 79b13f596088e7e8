// Goroutines that each serve a mailbox. big, chameneos and bank follow the Savina benchmarks of those names.
package main

type request struct {
	value int64
	reply chan int64
}

func answer(box chan request, cost int64) {
	for r := range box {
		r.reply <- work(r.value, cost)
	}
}

func shards() {
	var results [64]int64
	boxes := make([]chan request, given.param[0])
	for s := range boxes {
		boxes[s] = make(chan request, 64)
		go answer(boxes[s], given.param[1])
	}
	runAll(64, func(k int64) {
		r, reply, all := random(k), make(chan int64, 1), int64(0)
		for v := k + 1; v <= given.n; v += 64 {
			boxes[r.draw(given.param[0])] <- request{v, reply}
			all ^= work(<-reply, given.param[2])
		}
		results[k] = all
	})
	all := int64(0)
	for _, result := range results {
		all ^= result
	}
	check(all, work(work(xorUpTo(given.n), given.param[1]), given.param[2]))
	reportWall(given.n)
}

func makeMailboxes[T any](count, capacity int64) []chan T {
	mailboxes := make([]chan T, count)
	for k := range mailboxes {
		mailboxes[k] = make(chan T, capacity)
	}
	return mailboxes
}

// A ping is its sender's index, and a pong is the complement of its sender's index.
func big() {
	count := given.param[0]
	mailboxes, done := makeMailboxes[int64](count, count+1), make(chan int64, count)
	answerUntilPong := func(k int64) int64 {
		for {
			message := <-mailboxes[k]
			if message < 0 {
				return ^message
			}
			mailboxes[message] <- ^k
		}
	}
	for k := range count {
		go func() {
			r := random(k)
			for range given.n {
				other := r.draw(count)
				mailboxes[other] <- k
				check(answerUntilPong(k), other)
			}
			done <- 0
			answerUntilPong(k)
		}()
	}
	drain(done, count)
	reportWall(given.n * count)
}

func chameneos() {
	const colours = 3
	count := given.param[0]
	mailboxes, mall, done := makeMailboxes[int64](count, 1), make(chan int64, count), make(chan int64, count)
	for k := range count {
		go func() {
			for colour, meetings := k%colours, int64(0); ; meetings++ {
				mall <- k*colours + colour
				other, open := <-mailboxes[k]
				if !open {
					done <- meetings
					return
				}
				if other != colour {
					colour = colours - colour - other
				}
			}
		}()
	}
	for range given.n {
		first, second := <-mall, <-mall
		mailboxes[first/colours] <- second % colours
		mailboxes[second/colours] <- first % colours
	}
	meetings := int64(0)
	for _, mailbox := range mailboxes {
		close(mailbox)
		meetings += <-done
	}
	check(meetings, 2*given.n)
	reportWall(given.n)
}

// A posting adds the amount to an account. If there is a payee, the opposite amount goes there before the reply.
type posting struct {
	amount int64
	payee  chan posting
	reply  chan int64
}

func bank() {
	const capacity, maxAmount = 64, 1000
	count := given.param[0]
	accounts, done := makeMailboxes[posting](count, capacity), make(chan int64, capacity)
	balances := make([]slot, count)
	for k := range count {
		go func() {
			receipts := make(chan int64, 1)
			for p := range accounts[k] {
				balances[k].value += p.amount
				if p.payee != nil {
					p.payee <- posting{amount: -p.amount, reply: receipts}
					check(<-receipts, -p.amount)
				}
				p.reply <- p.amount
			}
		}()
	}
	go func() {
		r := random(0)
		for i := range given.n {
			payer := r.draw(count - 1)
			payee := payer + 1 + r.draw(count-1-payer)
			accounts[payer] <- posting{-1 - i%maxAmount, accounts[payee], done}
		}
	}()
	drain(done, given.n)
	total := int64(0)
	for k := range balances {
		total += balances[k].value
	}
	check(total, 0)
	reportWall(given.n)
}
