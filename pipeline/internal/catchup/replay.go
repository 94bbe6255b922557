package catchup

import (
	"context"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// Replay visits a session's stored inputs above after, up to and including through, in order and bare ones included.
// The follower must have passed through.
func (s *Sessions) Replay(ctx context.Context, session string, after, through uint64, visit func(journal.Record) error) error {
	return s.replay(ctx, s.journal.Skim, session, after, through, visit)
}

// rangeReader is one of the journal's ways to read a range.
type rangeReader func(context.Context, journal.Range, func(journal.Record) error) error

func (s *Sessions) replay(ctx context.Context, read rangeReader, session string, after, through uint64, visit func(journal.Record) error) (err error) {
	if after == 0 {
		if after, err = s.beforeFirst(ctx, session, through); err != nil {
			return err
		}
	}
	return s.replayKinds(ctx, read, session, subject.Inputs, after, through, visit)
}

// beforeFirst returns a sequence, at most limit, that none of the session's events is at or below. From the very start
// the server has an index for a wildcard, so one request shows that a session is new.
func (s *Sessions) beforeFirst(ctx context.Context, session string, limit uint64) (uint64, error) {
	if limit == 0 {
		return 0, nil
	}
	first, found, err := s.journal.Next(ctx, s.journal.Namespace.Event("*", session), 0)
	if found {
		limit = min(limit, first.Seq-1)
	}
	if bare := s.BareBetween(session, subject.Inputs, 0, limit); len(bare) > 0 {
		limit = bare[0] - 1
	}
	return limit, err
}

func (s *Sessions) replayKinds(ctx context.Context, read rangeReader, session string, kinds []string, after, through uint64, visit func(journal.Record) error) error {
	if after >= through {
		return nil
	}
	bare := s.BareBetween(session, kinds, after, through)
	visitBareThrough := func(seq uint64) error {
		for ; len(bare) > 0 && bare[0] <= seq; bare = bare[1:] {
			record, found, err := s.journal.At(ctx, bare[0])
			if found {
				err = visit(record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	named := journal.Range{Subjects: s.journal.Namespace.Events(kinds, session), After: after, Through: through}
	err := read(ctx, named, func(record journal.Record) error {
		if err := visitBareThrough(record.Seq); err != nil {
			return err
		}
		return visit(record)
	})
	if err != nil {
		return err
	}
	return visitBareThrough(through)
}

// Newest returns the position of the newest input that could belong to the session.
// A query reads up to there, so that it sees all that was acknowledged before it.
func (s *Sessions) Newest(ctx context.Context, session string) (journal.Position, error) {
	ns := s.journal.Namespace
	record, err := s.journal.Last(ctx, append(ns.Events(subject.Inputs, session), ns.Events(subject.Inputs, "")...)...)
	return record.Position, err
}
