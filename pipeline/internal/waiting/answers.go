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
func (r *Room) goodFor() time.Duration { return r.Journal.DuplicateWindow() / 4 }

// refresh dismisses the tasks that have been answered, unless that has been done since some time.
func (r *Room) refresh(ctx context.Context, since time.Time) error {
	return r.whileReading(ctx, func() error {
		r.mu.Lock()
		fresh := r.readAt.After(since)
		r.mu.Unlock()
		if fresh {
			return nil
		}
		return r.readAnswers(ctx)
	})
}

func (r *Room) whileReading(ctx context.Context, work func() error) error {
	if err := r.awaitRecovery(ctx); err != nil {
		return err
	}
	if err := r.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.reading.Release(1)
	return work()
}

func (r *Room) awaitRecovery(ctx context.Context) error {
	select {
	case <-r.recovered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readAnswers makes the list of tasks exact up to the stream's tail.
func (r *Room) readAnswers(ctx context.Context) error {
	now := r.Journal.Now()
	tail, err := r.reachTail(ctx)
	if err != nil {
		return err
	}
	r.mu.Lock()
	waiting, oldest := len(r.tasks) > 0, r.oldest
	r.mu.Unlock()
	if waiting {
		err := r.scanAnswers(ctx, max(r.scanned, oldest), tail, func(task uint64) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.dismiss(task)
		})
		if err != nil {
			return err
		}
		// An answer that left the stream before the scan came to it was in a checkpoint by then, so this comes second.
		if err := r.mergeCheckpoint(ctx); err != nil {
			return err
		}
	}
	r.scanned, r.known = tail, tail
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readAt = now
	return nil
}

// reachTail returns the stream's last sequence, once every task up to there has been observed.
func (r *Room) reachTail(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	if err := r.Journal.Verify(ctx, r.Sessions.Position()); err != nil {
		return 0, err
	}
	tail, err := r.Journal.Tail(ctx)
	if err != nil {
		return 0, err
	}
	newest, err := r.Journal.Last(ctx, r.Journal.Namespace.Filters(subject.Created)...)
	if err != nil {
		return 0, err
	}
	return tail.Seq, r.Sessions.Reach(ctx, newest.Position)
}

// scanAnswers visits the sequence of the input of each ready and rejected event in a range.
func (r *Room) scanAnswers(ctx context.Context, after, through uint64, visit func(input uint64)) error {
	if after >= through {
		return nil
	}
	answers := r.Journal.Namespace.Events([]string{subject.Ready, subject.Rejected}, "*")
	return r.Journal.Scan(ctx, journal.Range{Subjects: answers, After: after, Through: through, HeadersOnly: true}, func(record journal.Record) error {
		if input, ours := answer.InputOf(record); ours {
			visit(input)
		}
		return nil
	})
}
