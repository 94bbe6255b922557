// Package prune removes from the stream the versions of synced files that a later event has replaced or forgotten.
//
// The later event stays, and undoes all that the removed one did. So an index ends up the same whether or not it
// saw the removed one. It works from the stream alone: no fault of an index can cost an event.
package prune

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxWaiting bounds the sessions that wait for their turn. One more gets it after its next change.
	maxWaiting = 4096
	// maxHistories bounds the sessions whose history is kept. Another's is read from the start again.
	maxHistories = 32
	// restFactor is how much longer to rest than some removals took, since the server stores nothing during one.
	restFactor    = 2
	removedAtOnce = 4
)

// Config holds what a [Pruner] needs.
type Config struct {
	Journal *journal.Journal
	// Briefed returns a sequence, at most limit, up to which every task has its brief.
	Briefed func(ctx context.Context, limit uint64) (uint64, error)
	// IsWorkers tells the workers' durable consumers from those of users.
	IsWorkers func(durable string) bool
}

// Pruner is told of inputs by any number of goroutines, and prunes in one.
type Pruner struct {
	config    Config
	histories map[string]*history

	mu      sync.Mutex
	waiting map[string]changes
}

// changes are the events of a session that have not been pruned for. Prune goes up to next, so that a session
// that never rests is pruned too.
type changes struct{ next, last journal.Position }

// New returns a pruner. On an adopted stream it does nothing.
func New(config Config) *Pruner {
	return &Pruner{config: config, histories: map[string]*history{}, waiting: map[string]changes{}}
}

// Note marks a session for pruning if an input may have superseded a synced file.
func (p *Pruner) Note(session string, at journal.Position, input event.Input) {
	forget, _ := input.(event.Forget)
	file, _ := input.(event.Knowledge)
	if p.config.Journal.Adopted || !isFileKind(forget.Kind) && !isSynced(file) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c, known := p.waiting[session]
	if !known {
		c.next = at
	}
	if at.Seq > c.last.Seq && (known || len(p.waiting) < maxWaiting) {
		c.last = at
		p.waiting[session] = c
	}
}

// Prune removes what was superseded before a time. Leave time for the queries under way, which may still need it.
func (p *Pruner) Prune(ctx context.Context, before time.Time) error {
	p.mu.Lock()
	waiting := maps.Clone(p.waiting)
	p.mu.Unlock()
	var errs []error
	for session, c := range waiting {
		if c.last.Time.Before(before) {
			c.next = c.last
		}
		if c.next.Time.Before(before) {
			reached, err := p.pruneSession(ctx, session, c.next.Seq)
			p.reschedule(session, c.next.Seq, err == nil && reached == c.next.Seq)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (p *Pruner) reschedule(session string, through uint64, succeeded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.waiting[session]
	if succeeded && c.last.Seq == through {
		delete(p.waiting, session)
		return
	}
	if !succeeded {
		c.last.Time = p.config.Journal.Now() // a consumer that lags is not asked about at every turn
	}
	p.waiting[session] = changes{next: c.last, last: c.last}
}

func (p *Pruner) pruneSession(ctx context.Context, session string, limit uint64) (reached uint64, err error) {
	if reached, err = p.unneededThrough(ctx, session, limit); err != nil {
		return 0, err
	}
	h := p.historyOf(session)
	if err := h.read(ctx, p.config.Journal, session, reached); err != nil {
		return 0, err
	}
	for len(h.superseded) > 0 {
		started, some := time.Now(), h.superseded[:min(len(h.superseded), removedAtOnce)]
		// A plain deletion would leave the text in the server's files, where no later erasure could reach it.
		if err := p.config.Journal.Erase(ctx, session, "prune."+strconv.FormatUint(some[0], 10), some...); err != nil {
			return 0, err
		}
		h.superseded = h.superseded[len(some):]
		select {
		case <-time.After(restFactor * time.Since(started)):
		case <-ctx.Done():
		}
	}
	return reached, nil
}

// unneededThrough returns a sequence, at most limit, up to which nobody still needs a superseded version.
//
// A user's consumer needs it until it has read it. So does a task that was stored between the two versions. Its brief may
// show either, but it waits only for the events before the task: with the old one gone, it might show neither.
func (p *Pruner) unneededThrough(ctx context.Context, session string, limit uint64) (uint64, error) {
	stream := p.config.Journal
	limit, err := p.config.Briefed(ctx, limit)
	var durables []*jetstream.ConsumerInfo
	if err == nil {
		durables, err = stream.Durables(ctx)
	}
	for _, durable := range durables {
		if err == nil && !p.config.IsWorkers(durable.Name) && journal.Reads(durable, stream.Namespace.Event(subject.Knowledge, session)) {
			limit, err = stream.Passed(ctx, durable, limit)
		}
	}
	return limit, err
}

func (p *Pruner) historyOf(session string) *history {
	if p.histories[session] == nil {
		for other := range p.histories {
			if len(p.histories) >= maxHistories {
				delete(p.histories, other)
			}
		}
		p.histories[session] = &history{current: document.Table[[]uint64]{}}
	}
	return p.histories[session]
}
