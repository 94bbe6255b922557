package retention

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Pruning removes the versions of synced files that a later event has replaced or forgotten. The later event stays, and
// undoes all that the removed one did. So an index ends up the same whether or not it saw the removed one.

const (
	// maxUnpruned bounds the sessions that wait for their turn. One more gets it after its next change.
	maxUnpruned = 4096
	// restFactor is how much longer to rest than some removals took, since they hold up the events that the server is storing.
	restFactor = 2
)

// changes are the events of a session that have not been pruned for. Pruning goes up to next, so that a session
// that never rests is pruned too.
type changes struct{ next, last journal.Position }

// Note is told of every valid input, and marks its session for pruning if it may have replaced a synced file.
func (m *Manager) Note(e *inbound.Event) {
	forget, _ := inbound.As[event.Forget](e)
	file, _ := inbound.As[event.Knowledge](e)
	if m.Journal.Adopted || !document.IsFileKind(forget.Kind) && !document.IsSynced(file) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c, known := m.unpruned[e.Session]
	if !known {
		c.next = e.Position
	}
	if e.Seq > c.last.Seq && (known || len(m.unpruned) < maxUnpruned) {
		c.last = e.Position
		m.unpruned[e.Session] = c
	}
}

// prune removes what was replaced before a time.
func (m *Manager) prune(ctx context.Context, before time.Time) error {
	m.mu.Lock()
	unpruned := maps.Clone(m.unpruned)
	m.mu.Unlock()
	var errs []error
	for id, c := range unpruned {
		if c.last.Time.Before(before) {
			c.next = c.last
		}
		if c.next.Time.Before(before) {
			reached, err := m.pruneSession(ctx, id, c.next)
			m.reschedule(id, c.next.Seq, err == nil && reached == c.next.Seq)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (m *Manager) reschedule(id string, through uint64, succeeded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.unpruned[id]
	if succeeded && c.last.Seq == through {
		delete(m.unpruned, id)
		return
	}
	if !succeeded {
		c.last.Time = m.Journal.Now() // a consumer that lags is not asked about at every turn
	}
	m.unpruned[id] = changes{next: c.last, last: c.last}
}

func (m *Manager) pruneSession(ctx context.Context, id string, limit journal.Position) (reached uint64, err error) {
	if reached, err = m.unneededThrough(ctx, id, limit.Seq); err != nil {
		return 0, err
	}
	var old []uint64
	at := journal.Position{Seq: limit.Seq}
	if err := m.Sessions.ReadState(ctx, id, at, func(state *session.State) { old = state.Prunable(reached) }); err != nil {
		return 0, err
	}
	for some := range slices.Chunk(old, m.Journal.ErasedPerTurn()) {
		started := time.Now()
		// A plain deletion would leave the text in the server's files, where no later erasure could reach it.
		if err := m.Journal.Erase(ctx, id, "prune."+strconv.FormatUint(some[0], 10), some...); err != nil {
			return 0, err
		}
		select {
		case <-time.After(restFactor * time.Since(started)):
		case <-ctx.Done():
		}
	}
	return reached, m.Sessions.ReadState(ctx, id, at, func(state *session.State) { state.Pruned(reached) })
}

// unneededThrough returns a sequence, at most limit, up to which nobody still needs an old version.
//
// A user's consumer needs it until it has read it. So does a task that was stored between the two versions. Its brief may
// show either, but it waits only for the events before the task: with the old one gone, it might show neither.
func (m *Manager) unneededThrough(ctx context.Context, id string, limit uint64) (uint64, error) {
	p, err := m.consumers.progress(ctx, limit)
	limit = min(limit, p.briefed)
	ns := m.Journal.Namespace
	for _, user := range p.users {
		if journal.Reads(user.ConsumerInfo, ns.Event(subject.Knowledge, id)) || journal.Reads(user.ConsumerInfo, ns.Event(subject.Knowledge, "")) {
			limit = min(limit, user.passed)
		}
	}
	return limit, err
}
