package claims

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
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
	isFree := func(e *entry) bool {
		return !b.reserved[e.taskKey] && !b.isPassedOver(e.session) && !e.at.Before(newSince[e.queue.name])
	}
	for place, name := range request.Queues {
		q := b.queues[name]
		if q == nil {
			continue
		}
		for _, pattern := range wantedSessions(request) {
			if e := q.oldestIn(pattern, isFree); e != nil && (found == nil || e.seq < found.seq) {
				found = e
			}
		}
		if found != nil {
			return found, place
		}
	}
	return nil, 0
}

// oldestIn returns the oldest free task of the sessions that a pattern names. It looks at the first of each, and at no other session's.
func (q *queue) oldestIn(pattern string, isFree func(*entry) bool) (oldest *entry) {
	var first *entry
	visit := func(e *entry) bool {
		if !subject.Matches(pattern, e.session) {
			return false
		}
		if isFree(e) {
			first = e
		}
		return first == nil
	}
	if pattern == "*" {
		q.oldest.Scan(visit)
		return first
	}
	for from := strings.TrimSuffix(pattern, "*"); ; from = first.session + "\x00" {
		first = nil
		q.bySession.Ascend(&entry{taskKey: taskKey{session: from}}, visit)
		if first == nil {
			return oldest
		}
		if oldest == nil || first.seq < oldest.seq {
			oldest = first
		}
	}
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
		return slices.Contains(w.request.Queues, where.Queue) && wantedSessions(w.request).Match(where.Session)
	})
	if at >= 0 {
		close(b.waiters[at].woken)
		b.waiters = slices.Delete(b.waiters, at, at+1)
	}
}
