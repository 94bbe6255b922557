// Package claims hands tasks to agents, and keeps each until it has a final result.
//
// Who holds a task is decided by its session's log: a worker appends a claim, and the state says whether it came first. A
// [Board] is only an index over the states, of the tasks that queues owe. Heartbeats are not stored. Every worker hears them,
// and any that has heard none for a lease appends the claim's expiry. One that has just started or reconnected waits a whole
// lease first, so no agent loses its task to an outage of ours.
package claims

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/taskbrief/taskbrief/internal/session"
)

// maxInterruptions is how many leases may end in a row before the task counts as one that kills its agents.
const maxInterruptions = 10

// phase is what a task that a queue owes needs next.
type phase uint8

const (
	notOwed phase = iota
	waiting
	delayed
	ready
	running
	// The rest are for a worker to do.
	mustRetry
	mustSkip
	mustFail
)

// taskKey names a task among all sessions.
type taskKey struct{ session, id string }

// entry is a task that a queue owes.
type entry struct {
	taskKey
	queue *queue
	seq   uint64
	phase phase
	// at is since when it has been ready, or when its delay or the pause after a failed duty ends.
	at time.Time
	// claim and heardAt are set while it runs.
	claim   *session.Claim
	heardAt time.Time
	// isOurs says that this worker stored the claim.
	isOurs bool
}

// queue is a queue that exists.
type queue struct {
	name string
	// seq is that of the event that made it. It owes the tasks that were ready from since on.
	seq   uint64
	since time.Time
	// discovered closes once the sessions with such tasks have been read.
	discovered chan struct{}
	// oldest and bySession hold its ready tasks.
	oldest, bySession *btree.BTreeG[*entry]
	counts            map[phase]uint64
	outcomes          map[string]uint64
}

// Board holds the tasks that queues owe in a shard's sessions. It is safe for concurrent use, and calls nobody.
type Board struct {
	now func() time.Time
	// changed tells the service that there is work for its next turn, and hasNewQueue that there are tasks to discover.
	changed, hasNewQueue chan struct{}

	mu      sync.Mutex
	queues  map[string]*queue
	entries map[taskKey]*entry
	// owed counts each session's entries.
	owed map[string]int
	// timed holds the delayed tasks and the duties by their time, and leased the running ones by their claims.
	timed  *btree.BTreeG[*entry]
	leased map[uint64]*entry
	// reserved holds the tasks that this worker is claiming or has a duty under way for.
	reserved map[taskKey]bool
	duties   int
	// building is by session, and unawaited has those that the service has yet to wait for.
	building  map[string]*build
	unawaited []*build
	waiters   []*waiter
	// offered lists the tasks that have become ready, for other shards to hear of. It is nil with one shard.
	offered map[offered]struct{}
}

// NewBoard returns an empty board, which goes by the stream's clock.
func NewBoard(now func() time.Time, sharded bool) *Board {
	b := &Board{
		now: now, changed: make(chan struct{}, 1), hasNewQueue: make(chan struct{}, 1),
		queues: map[string]*queue{}, entries: map[taskKey]*entry{}, owed: map[string]int{},
		timed:  newTree(func(a, b *entry) int { return a.at.Compare(b.at) }),
		leased: map[uint64]*entry{}, reserved: map[taskKey]bool{}, building: map[string]*build{},
	}
	if sharded {
		b.offered = map[offered]struct{}{}
	}
	return b
}

// newTree orders entries, and then by their sequences.
func newTree(order func(a, b *entry) int) *btree.BTreeG[*entry] {
	less := func(a, b *entry) bool { return cmp.Or(order(a, b), cmp.Compare(a.seq, b.seq)) < 0 }
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// HasQueues reports whether any queue exists. Until one does, the board needs no offers.
func (b *Board) HasQueues() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queues) > 0
}

// Changed takes the tasks of a state that have changed.
func (b *Board) Changed(id string, state *session.State) {
	changed := state.TakeChanged()
	if len(changed) == 0 || !b.HasQueues() {
		return
	}
	offers := make([]session.Offer, len(changed))
	for i, task := range changed {
		offers[i] = state.Offer(task)
	}
	b.countCancelled(id, state, changed)
	b.Update(id, offers...)
}

// Update takes how some of a session's tasks stand now.
func (b *Board) Update(id string, offers ...session.Offer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, offer := range offers {
		key := taskKey{id, offer.TaskID}
		before := b.entries[key]
		if before != nil {
			b.remove(before)
		}
		e := b.entryOf(key, offer)
		if e == nil {
			continue
		}
		if e.claim != nil && before != nil && before.claim != nil && before.claim.Seq == e.claim.Seq {
			e.heardAt = before.heardAt
			e.isOurs = before.isOurs
		}
		b.add(e)
		if e.phase == ready && (before == nil || before.phase != ready || before.queue != e.queue) {
			b.announce(e)
		}
	}
}

// entryOf returns nil for a task that no queue owes.
func (b *Board) entryOf(key taskKey, offer session.Offer) *entry {
	q := b.queues[offer.Queue]
	if !offer.Open || q == nil || !offer.Waiting && offer.DueSince().Before(q.since) && offer.LastClaim < offer.Seq {
		return nil
	}
	e := &entry{taskKey: key, queue: q, seq: offer.Seq, phase: ready, at: offer.DueSince()}
	if offer.NotBefore.After(e.at) {
		e.at = offer.NotBefore
	}
	switch {
	case offer.Holder > 0:
		e.phase = running
		e.claim = &offer.Claim
		e.heardAt = time.Now()
	case offer.RetryDue:
		e.phase = mustRetry
	case offer.Waiting:
		e.phase = waiting
	case offer.Wait.HasEnded() && offer.Wait.Cause != session.Satisfied:
		e.phase = mustSkip
	case offer.Interruptions >= maxInterruptions:
		e.phase = mustFail
	case offer.NotBefore.After(b.now()):
		e.phase = delayed
	}
	if e.phase >= mustRetry {
		e.at = time.Time{}
	}
	return e
}

func (b *Board) add(e *entry) {
	b.entries[e.taskKey] = e
	b.owed[e.session]++
	e.queue.counts[e.phase]++
	switch e.phase {
	case waiting:
	case ready:
		e.queue.oldest.Set(e)
		e.queue.bySession.Set(e)
	case running:
		b.leased[e.claim.Seq] = e
	default:
		b.timed.Set(e)
		b.signal()
	}
}

func (b *Board) remove(e *entry) {
	delete(b.entries, e.taskKey)
	b.owed[e.session]--
	if b.owed[e.session] == 0 {
		delete(b.owed, e.session)
	}
	e.queue.counts[e.phase]--
	switch e.phase {
	case waiting:
	case ready:
		e.queue.oldest.Delete(e)
		e.queue.bySession.Delete(e)
	case running:
		delete(b.leased, e.claim.Seq)
	default:
		b.timed.Delete(e)
	}
}

func (b *Board) signal() {
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// phaseOf returns what a task needs next.
func (b *Board) phaseOf(key taskKey) phase {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.entries[key]; e != nil {
		return e.phase
	}
	return notOwed
}

func (b *Board) owes(id string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.owed[id] > 0
}

// sessions lists those in which a task is owed.
func (b *Board) sessions() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.owed))
}
