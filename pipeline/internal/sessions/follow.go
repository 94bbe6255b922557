package sessions

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Follow reads new inputs until ctx ends, or returns [journal.ErrReplaced], or why the server never let it begin.
func (s *Sessions) Follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var tidying sync.WaitGroup
	defer tidying.Wait()
	defer cancel(nil)
	tidying.Go(func() { s.tidyUntilDone(ctx) })
	go func() {
		select {
		case <-s.replaced:
			cancel(journal.ErrReplaced)
		case <-ctx.Done():
		}
	}()
	ns := s.journal.Namespace
	inputs := append(ns.Filters(subject.Inputs...), ns.Event(subject.Claim, "*"), ns.QueueEvent("*"))
	// The consumer of a worker that has just been killed may still take a place.
	refusedAfter := time.Now().Add(2 * journal.ReaderLifetime)
	return retry.Forever(ctx, s.config.Logger, "follow the stream", func() error {
		defer s.following.Store(false)
		position := s.Position()
		if err := s.journal.Verify(ctx, position); err != nil {
			return final(err)
		}
		if err := s.checkRemoved(ctx, position.Seq); err != nil {
			return final(err)
		}
		err := s.journal.Follow(ctx, inputs, position.Seq, func() { s.following.Store(true) }, s.route)
		if s.following.Load() {
			refusedAfter = time.Time{}
		}
		if errors.As(err, new(journal.UnusableError)) && !refusedAfter.IsZero() && time.Now().After(refusedAfter) {
			return retry.Final(err)
		}
		return err
	})
}

func final(err error) error {
	if errors.Is(err, journal.ErrReplaced) {
		return retry.Final(err)
	}
	return err
}

// Position returns the last input that the follower has passed.
func (s *Sessions) Position() journal.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position
}

// Busy returns the follower's position, and the sessions whose events up to there the observer may not have been told of.
func (s *Sessions) Busy() (at journal.Position, ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, a := range s.actors {
		if a.wanted || a.running {
			ids = append(ids, id)
		}
	}
	return s.position, ids
}

// route hands one input to its session. It never waits for an actor, so a slow session holds up no other.
func (s *Sessions) route(record journal.Record) {
	e := s.config.Inputs.Read(record)
	urgent := s.config.Observer.Observe(e)
	forget, _ := inbound.As[event.Forget](e)

	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Session != "" {
		s.deliver(e, forget, urgent)
	}
	s.position = record.Position
	s.behind.wake(record.Seq)
}

// deliver gives an input to its actor, if its session is kept here, and remembers what could not be found by subject.
func (s *Sessions) deliver(e *inbound.Event, forget event.Forget, urgent bool) {
	if e.Bare {
		s.noteBare(e.Session, e.Kind, e.Seq)
	}
	if erases(e) {
		s.noteCleanup(e.Session, e.Position, forget)
	}
	owned := s.config.Owns(e.Session)
	if !owned && s.actors[e.Session] == nil {
		return
	}
	a := s.actorOf(e.Session)
	a.receive(e)
	a.indexing = a.indexing || owned
	a.emptied = forget.All
	if erases(e) {
		a.erasedAt = e.Seq
	}
	if urgent && owned {
		a.urgent = true
		a.hurry()
	} else {
		a.schedule()
	}
}

// erases reports a forget after which a worker's files must not hold what it names.
func erases(e *inbound.Event) bool {
	forget, _ := inbound.As[event.Forget](e)
	return forget.Erase || forget.All
}

// Reach waits until the follower has passed a stored event.
func (s *Sessions) Reach(ctx context.Context, at journal.Position) error {
	s.mu.Lock()
	position := s.position
	if position.Seq < at.Seq {
		passed := s.behind.add(at.Seq)
		s.mu.Unlock()
		return s.await(ctx, &s.behind, passed, nil)
	}
	s.mu.Unlock()
	if !at.Time.After(position.Time) {
		return nil
	}
	// An earlier sequence with a later time: a new leader's clock, or the start of another stream.
	err := s.journal.Verify(ctx, position)
	if errors.Is(err, journal.ErrReplaced) {
		select {
		case s.replaced <- struct{}{}:
		default:
		}
	}
	return err
}
