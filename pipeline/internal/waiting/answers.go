package waiting

import (
	"context"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// progress is how far the answers are known.
type progress struct {
	// scanned is how far their headers have been read. A checkpoint up to known has nothing to add.
	scanned, known uint64
	// saved is the newest checkpoint that this worker has seen, and savedAt when it last tried to write one.
	saved   uint64
	savedAt time.Time
}

// goodFor is how long a reading of the answers can be relied on: the stream itself refuses to repeat a later one.
func (t *Tracker) goodFor() time.Duration { return t.journal.DuplicateWindow() / 4 }

// refresh dismisses the tasks that have been answered, unless that has been done since some time.
func (t *Tracker) refresh(ctx context.Context, since time.Time) error {
	return t.whileReading(ctx, func() error {
		t.mu.Lock()
		fresh := t.readAt.After(since)
		t.mu.Unlock()
		if fresh {
			return nil
		}
		return t.readAnswers(ctx)
	})
}

func (t *Tracker) whileReading(ctx context.Context, work func() error) error {
	if err := t.awaitRecovery(ctx); err != nil {
		return err
	}
	if err := t.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.reading.Release(1)
	return work()
}

func (t *Tracker) awaitRecovery(ctx context.Context) error {
	select {
	case <-t.recovered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readAnswers makes the list of tasks exact up to the stream's tail.
func (t *Tracker) readAnswers(ctx context.Context) error {
	now := t.journal.Now()
	tail, err := t.reachTail(ctx)
	if err != nil {
		return err
	}
	t.mu.Lock()
	waiting, oldest := len(t.tasks) > 0, t.oldest
	t.mu.Unlock()
	if waiting {
		if err := t.scanAnswers(ctx, max(t.scanned, oldest), tail, t.dismiss); err != nil {
			return err
		}
		// An answer that left the stream before the scan came to it was in a checkpoint by then, so this comes second.
		if err := t.mergeCheckpoint(ctx); err != nil {
			return err
		}
	}
	t.scanned, t.known = tail, tail
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readAt = now
	return nil
}

// reachTail returns the stream's last sequence, once every task up to there has been observed.
func (t *Tracker) reachTail(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	if err := t.journal.Verify(ctx, t.config.Sessions.Position()); err != nil {
		return 0, err
	}
	tail, err := t.journal.Tail(ctx)
	if err != nil {
		return 0, err
	}
	newest, err := t.journal.Last(ctx, t.journal.Namespace.Filters(subject.Created)...)
	if err != nil {
		return 0, err
	}
	return tail.Seq, t.config.Sessions.Reach(ctx, newest.Position)
}

// scanAnswers visits the sequence of the input of each ready and rejected event in a range.
func (t *Tracker) scanAnswers(ctx context.Context, after, through uint64, visit func(input uint64)) error {
	if after >= through {
		return nil
	}
	answers := t.journal.Namespace.Events([]string{subject.Ready, subject.Rejected}, "*")
	return t.journal.Scan(ctx, journal.Range{Subjects: answers, After: after, Through: through, HeadersOnly: true}, func(record journal.Record) error {
		if input, ours := answer.InputOf(record); ours {
			visit(input)
		}
		return nil
	})
}
