package sessions

import (
	"context"
	"errors"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// A turn reads this much of a session that is far behind, before other sessions have theirs.
const (
	batchEvents = 5000
	batchBytes  = 8 << 20
)

// readBatch reads the first of the session's events in a range. Most sessions that are behind are new or small, so it
// takes a consumer only once a few events have turned out not to be all.
func (a *actor) readBatch(ctx context.Context, after, through uint64) (batch, error) {
	limit := journal.SkimmedSingly - 1
	if a.farBehind {
		limit = batchEvents
	}
	read := batch{through: through}
	bytes := 0
	err := a.replay(ctx, a.id, subject.Logged, after, through, func(e *inbound.Event) error {
		if len(read.events) == limit || bytes >= batchBytes {
			return journal.ErrStop
		}
		a.config.Replayed()
		read.events = append(read.events, e)
		bytes += e.Bytes()
		return nil
	})
	if errors.Is(err, journal.ErrStop) {
		read.partial = true
		read.through = read.events[len(read.events)-1].Seq
	} else if err != nil {
		return batch{}, err
	}
	a.farBehind = read.partial
	return read, nil
}

// lastErasure returns the sequence of a session's last erasure, or forget of everything, in a range, or 0.
func (s *Sessions) lastErasure(ctx context.Context, id string, after, through uint64) (last uint64, err error) {
	err = s.replay(ctx, id, []string{subject.Forget}, after, through, func(e *inbound.Event) error {
		if erases(e) {
			last = e.Seq
		}
		return nil
	})
	return last, err
}

// Replay visits a session's stored inputs and claims up to a sequence, in order and bare ones included. The follower must have passed it.
func (s *Sessions) Replay(ctx context.Context, id string, through uint64, visit func(*inbound.Event) error) error {
	return s.replay(ctx, id, subject.Logged, 0, through, visit)
}

func (s *Sessions) replay(ctx context.Context, id string, kinds []string, after, through uint64, visit func(*inbound.Event) error) (err error) {
	if after == 0 {
		after, err = s.beforeFirst(ctx, id, through)
	}
	if err != nil || after >= through {
		return err
	}
	ns := s.journal.Namespace
	bare := s.BareBetween(id, kinds, after, through)
	visitBareThrough := func(seq uint64) error {
		for ; len(bare) > 0 && bare[0] <= seq; bare = bare[1:] {
			record, found, err := s.journal.At(ctx, bare[0])
			if found {
				err = visit(inbound.Read(ns, record))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err = s.journal.Skim(ctx, journal.Range{Subjects: ns.Events(kinds, id), After: after, Through: through}, func(record journal.Record) error {
		if err := visitBareThrough(record.Seq); err != nil {
			return err
		}
		return visit(inbound.Read(ns, record))
	})
	if err != nil {
		return err
	}
	return visitBareThrough(through)
}

// beforeFirst returns a sequence, at most limit, that none of the session's events is at or below. From the very start
// the server has an index for a wildcard, so one request shows that a session is new.
func (s *Sessions) beforeFirst(ctx context.Context, id string, limit uint64) (uint64, error) {
	if limit == 0 {
		return 0, nil
	}
	first, found, err := s.journal.Next(ctx, s.journal.Namespace.Event("*", id), 0)
	if found {
		limit = min(limit, first.Seq-1)
	}
	if bare := s.BareBetween(id, subject.Inputs, 0, limit); len(bare) > 0 {
		limit = bare[0] - 1
	}
	return limit, err
}

// Newest returns the position of the newest input that could belong to the session.
// A query reads up to there, so that it sees all that was acknowledged before it.
func (s *Sessions) Newest(ctx context.Context, id string) (journal.Position, error) {
	record, err := s.journal.Last(ctx, s.subjectsOf(id)...)
	return record.Position, err
}

func (s *Sessions) subjectsOf(id string) []string {
	ns := s.journal.Namespace
	return append(ns.Events(subject.Logged, id), ns.Events(subject.Inputs, "")...)
}

// Current returns a position at or past [Sessions.Newest], for one who asks often. The server sends each newest event whole, in
// the queue that all its requests share, so this asks only for those that the follower lacks. It does not notice that the stream
// has been replaced.
func (s *Sessions) Current(ctx context.Context, id string) (journal.Position, error) {
	position := s.Position()
	subjects := s.subjectsOf(id)
	var requests errgroup.Group
	for i, filter := range subjects {
		requests.Go(func() error {
			_, isLacking, err := s.journal.Next(ctx, filter, position.Seq)
			if !isLacking {
				subjects[i] = ""
			}
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return position, err
	}
	lacking := slices.DeleteFunc(subjects, func(filter string) bool { return filter == "" })
	if len(lacking) == 0 {
		return position, nil
	}
	newest, err := s.journal.Last(ctx, lacking...)
	if newest.Seq < position.Seq { // what it lacked has been erased meanwhile
		return position, err
	}
	return newest.Position, err
}

// Preload reads many sessions' states in one pass over the stream. To read one session, the server goes through all
// that lies between its events, so reading interleaved sessions one by one would take quadratic time.
func (s *Sessions) Preload(ctx context.Context, ids []string) error {
	const worthAPass = 16
	if len(ids) < worthAPass {
		return nil
	}
	ns := s.journal.Namespace
	span := journal.Range{Subjects: append(ns.Filters(subject.Inputs...), ns.Event(subject.Claim, "*")), After: math.MaxUint64, Through: s.Position().Seq}
	states := map[string]*session.State{}
	for _, id := range ids {
		state, err := s.readSaved(ctx, id)
		if err != nil {
			return err
		}
		after := state.Position().Seq
		if after == 0 {
			if after, err = s.beforeFirst(ctx, id, span.Through); err != nil {
				return err
			}
		}
		states[id] = state
		span.After = min(span.After, after)
	}
	err := s.journal.Scan(ctx, span, func(record journal.Record) error {
		e := inbound.Read(ns, record)
		if state := states[e.Session]; state != nil && e.Seq > state.Position().Seq {
			s.config.Replayed()
			e.ApplyTo(state)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for id, state := range states {
		s.mu.Lock()
		a := s.actorOf(id)
		s.mu.Unlock()
		a.whileIdle(func() { a.adopt(state, span.Through) })
	}
	return nil
}
