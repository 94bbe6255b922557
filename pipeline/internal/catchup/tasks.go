package catchup

import (
	"context"
	"errors"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// ReplayTasks is [Sessions.Replay] from the start, for a reader that needs no documents. Bare ones are still visited.
// It may hold a consumer, so the caller bounds how many run at once.
func (s *Sessions) ReplayTasks(ctx context.Context, session string, through uint64, visit func(journal.Record) error) error {
	const askedSingly = 16
	return s.replay(ctx, func(ctx context.Context, span journal.Range, visit func(journal.Record) error) error {
		span.Subjects = s.journal.Namespace.Events([]string{subject.Created, subject.Result, subject.Forget}, session)
		left := askedSingly
		err := s.journal.Walk(ctx, span, func(record journal.Record) error {
			if left--; left < 0 {
				return journal.ErrStop
			}
			span.After = record.Seq
			return visit(record)
		})
		if !errors.Is(err, journal.ErrStop) {
			return err
		}
		return s.journal.Scan(ctx, span, visit)
	}, session, 0, through, visit)
}
