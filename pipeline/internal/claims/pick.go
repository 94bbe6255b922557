package claims

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// candidate is the task that a claim would get from one shard. Of two, the lower is the better.
type candidate struct {
	// Queue is its queue's place in the request.
	Queue int    `json:"queue"`
	Seq   uint64 `json:"seq"`
}

func (c candidate) compare(other candidate) int {
	return cmp.Or(cmp.Compare(c.Queue, other.Queue), cmp.Compare(c.Seq, other.Seq))
}

// peek returns the zero candidate if there is none.
func (b *Board) peek(request event.ClaimRequest) candidate {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, place := b.first(request, nil)
	if e == nil {
		return candidate{}
	}
	return candidate{Queue: place, Seq: e.seq}
}

// reserve keeps this worker's other claims from the task that a request would get, until [Board.unreserve].
func (b *Board) reserve(request event.ClaimRequest, newSince map[string]time.Time) (key taskKey, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, _ := b.first(request, newSince)
	if e == nil {
		return key, false
	}
	b.reserved[e.taskKey] = true
	return e.taskKey, true
}

func (b *Board) unreserve(key taskKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.reserved, key)
	switch e := b.entries[key]; {
	case e == nil:
	case e.phase == ready && !b.isPassedOver(key.session):
		b.announce(e)
	case e.phase >= mustRetry:
		b.signal()
	}
}

// first returns the oldest free task of the first queue that has one, and that queue's place.
func (b *Board) first(request event.ClaimRequest, newSince map[string]time.Time) (found *entry, place int) {
	visit := func(e *entry) bool {
		if request.Session != "" && e.session != request.Session {
			return false
		}
		if !b.reserved[e.taskKey] && !b.isPassedOver(e.session) && !e.at.Before(newSince[e.queue.name]) {
			found = e
		}
		return found == nil
	}
	for place, name := range request.Queues {
		switch q := b.queues[name]; {
		case q == nil:
		case request.Session == "":
			q.oldest.Scan(visit)
		default:
			q.bySession.Ascend(&entry{taskKey: taskKey{session: request.Session}}, visit)
		}
		if found != nil {
			return found, place
		}
	}
	return nil, 0
}

// offered says where a task has become ready.
type offered struct {
	Queue   string `json:"queue"`
	Session string `json:"session"`
}

// waiter is a claim that has found no task.
type waiter struct {
	request event.ClaimRequest
	woken   chan struct{}
}

// await lists a claim among those that wait. That must come before it looks for a task, or it could miss one.
func (b *Board) await(request event.ClaimRequest) *waiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	w := &waiter{request: request, woken: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	return w
}

func (b *Board) stopWaiting(w *waiter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiters = slices.DeleteFunc(b.waiters, func(other *waiter) bool { return other == w })
}

func (b *Board) announce(e *entry) {
	where := offered{Queue: e.queue.name, Session: e.session}
	b.wakeOne(where)
	if b.offered != nil {
		b.offered[where] = struct{}{}
		b.signal()
	}
}

// wake is for a task that has become ready in another shard.
func (b *Board) wake(where offered) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wakeOne(where)
}

// wakeOne picks the claim that has waited longest. One that then gets a task wakes the next.
func (b *Board) wakeOne(where offered) {
	at := slices.IndexFunc(b.waiters, func(w *waiter) bool {
		return slices.Contains(w.request.Queues, where.Queue) && (w.request.Session == "" || w.request.Session == where.Session)
	})
	if at >= 0 {
		close(b.waiters[at].woken)
		b.waiters = slices.Delete(b.waiters, at, at+1)
	}
}
