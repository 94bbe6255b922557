package retention

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// progressLifetime is how long one look at the consumers serves all who ask. Thousands of forgets may be waiting for them.
const progressLifetime = 25 * time.Millisecond

var errNotYet = errors.New("not yet")

// progress says how far the stream's durable consumers had come.
type progress struct {
	// asked is the stream's tail before the look, and tail after it. So the briefs of the tasks up to briefed lie within tail.
	asked, briefed, tail uint64
	users                []userProgress
	at                   time.Time
}

type userProgress struct {
	*jetstream.ConsumerInfo
	passed uint64
}

// consumerWatch shares looks at the consumers.
type consumerWatch struct {
	journal *journal.Journal
	lock    *semaphore.Weighted
	latest  progress
}

// progress returns a recent progress, from after the event at seq was stored.
func (w *consumerWatch) progress(ctx context.Context, seq uint64) (progress, error) {
	if err := w.lock.Acquire(ctx, 1); err != nil {
		return progress{}, err
	}
	defer w.lock.Release(1)
	if w.latest.asked < seq || time.Since(w.latest.at) > progressLifetime {
		now, err := w.read(ctx)
		if err != nil {
			return progress{}, err
		}
		w.latest = now
	}
	return w.latest, nil
}

func (w *consumerWatch) read(ctx context.Context) (p progress, err error) {
	before, err := w.journal.Tail(ctx)
	if err != nil {
		return p, err
	}
	durables, err := w.journal.Durables(ctx)
	if err != nil {
		return p, err
	}
	if p.briefed, err = answer.Tasks.FinishedAmong(ctx, w.journal, durables, before.Seq); err != nil {
		return p, err
	}
	for _, durable := range durables {
		if answer.IsWorkers(durable.Name) {
			continue
		}
		passed, err := w.journal.Passed(ctx, durable, before.Seq)
		if err != nil {
			return p, err
		}
		p.users = append(p.users, userProgress{durable, passed})
	}
	after, err := w.journal.Tail(ctx)
	p.asked, p.tail, p.at = before.Seq, after.Seq, time.Now()
	return p, err
}

// awaitTasks gives the tasks before a forget time to get their briefs, which may yet quote what it names. It gives up
// after as long as a dead worker's tasks need to reach another.
func (m *Manager) awaitTasks(ctx context.Context, d answer.Delivery) (p progress, err error) {
	err = retry.For(ctx, 2*m.AckWait, func() (err error) {
		if p, err = m.consumers.progress(ctx, d.Seq); err == nil && p.briefed < d.Seq {
			d.StepAside()
			return errNotYet
		}
		return err
	})
	if errors.Is(err, errNotYet) {
		err = nil
	}
	return p, err
}

// sort divides the targets of the erasure at seq into those that nobody still needs, and those that the named consumers
// have not read. Erasing one of those might lose somebody a task.
func (p progress) sort(ns subject.Namespace, seq uint64, targets []target) (free, unread []target, laggards []string) {
	for _, t := range targets {
		needed := false
		withhold := func(consumer string) {
			needed = true
			if !slices.Contains(laggards, consumer) {
				laggards = append(laggards, consumer)
			}
		}
		if kind, _ := ns.Split(t.subject); p.briefed < seq && t.seq > p.briefed && (kind == subject.Created || kind == subject.Ready) {
			withhold(answer.Tasks.Name)
		}
		for _, user := range p.users {
			if t.seq > user.passed && journal.Reads(user.ConsumerInfo, t.subject) {
				withhold(user.Name)
			}
		}
		if needed {
			unread = append(unread, t)
		} else {
			free = append(free, t)
		}
	}
	return free, unread, laggards
}
