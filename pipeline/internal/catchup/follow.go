package catchup

import (
	"context"
	"errors"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// survey reads the bare events and the forgets stored so far, and puts the follower at the stream's tail.
func (s *Sessions) survey(ctx context.Context) error {
	tail, err := s.journal.Tail(ctx)
	if err != nil || tail.Seq == 0 {
		return err
	}
	ns := s.journal.Namespace
	subjects := append(ns.Events(subject.Inputs, ""), ns.Event(subject.Forget, "*"))
	err = s.journal.Scan(ctx, journal.Range{Subjects: subjects, Through: tail.Seq}, func(record journal.Record) error {
		if session := inbound.Session(ns, record); session != "" {
			s.note(session, record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.position = tail
	s.honourMissedErasures()
	return nil
}

// Follow reads new inputs until ctx ends, or returns [journal.ErrReplaced].
func (s *Sessions) Follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-s.replaced:
			cancel(journal.ErrReplaced)
		case <-ctx.Done():
		}
	}()
	inputs := s.journal.Namespace.Filters(subject.Inputs...)
	return retry.Forever(ctx, s.config.Logger, "follow the stream", func() error {
		defer s.following.Store(false)
		position := s.Position()
		if err := s.journal.Verify(ctx, position); err != nil {
			return final(err)
		}
		return s.journal.Follow(ctx, inputs, position.Seq, func() { s.following.Store(true) }, s.route)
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

// route hands one input to its session. It never waits for an index, so a slow session holds up no other.
func (s *Sessions) route(record journal.Record) {
	session := inbound.Session(s.journal.Namespace, record)
	if session != "" && s.config.Observe != nil {
		s.config.Observe(session, record)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if session != "" {
		erases := s.note(session, record)
		if s.feeds[session] != nil || erases || s.config.Owns(session) {
			s.enqueue(s.feedOf(session), record)
		}
		if erases {
			s.hurry(s.feeds[session]) // the bytes should be gone before another worker reports so
		}
	}
	s.position = record.Position
	s.behind.wake(record.Seq)
}

// note remembers what a back-fill cannot find by subject, and reports whether the record is an erasure.
func (s *Sessions) note(session string, record journal.Record) (erases bool) {
	kind, named := s.journal.Namespace.Split(record.Subject)
	if named == "" {
		s.noteBare(session, kind, record.Seq)
	}
	if kind != subject.Forget {
		return false
	}
	s.lastForget[session] = record.Seq
	return s.noteErasure(session, record)
}

// Reach waits until the follower has passed a stored event.
func (s *Sessions) Reach(ctx context.Context, at journal.Position) error {
	s.mu.Lock()
	position := s.position
	if position.Seq < at.Seq {
		passed := s.behind.add(at.Seq)
		s.mu.Unlock()
		return s.await(ctx, &s.behind, passed)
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
