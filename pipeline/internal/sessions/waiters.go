package sessions

import (
	"context"
	"slices"
	"time"
)

// waiters are the goroutines that wait for some sequence. The lock of [Sessions] guards them.
type waiters []*waiter

type waiter struct {
	seq  uint64
	done chan error
}

func (w *waiters) add(seq uint64) *waiter {
	added := &waiter{seq: seq, done: make(chan error, 1)}
	*w = append(*w, added)
	return added
}

// wake releases those that wait for seq or less.
func (w *waiters) wake(seq uint64) {
	*w = slices.DeleteFunc(*w, func(each *waiter) bool {
		if each.seq <= seq {
			each.done <- nil
		}
		return each.seq <= seq
	})
}

// wakeAll releases every waiter with the outcome of the work that it waited for.
func (w *waiters) wakeAll(outcome error) {
	for _, each := range *w {
		each.done <- outcome
	}
	*w = nil
}

// await returns a waiter's outcome. It gives up when ctx ends, or when check, which it calls now and then, gives a reason to.
func (s *Sessions) await(ctx context.Context, among *waiters, one *waiter, check func() error) (err error) {
	const checkEvery = 100 * time.Millisecond
	var checks <-chan time.Time
	if check != nil {
		ticker := time.NewTicker(checkEvery)
		defer ticker.Stop()
		checks = ticker.C
	}
	for err == nil {
		select {
		case outcome := <-one.done:
			return outcome
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-checks:
			err = check()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*among = slices.DeleteFunc(*among, func(each *waiter) bool { return each == one })
	return err
}
