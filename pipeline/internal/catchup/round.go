package catchup

import (
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	// walkSlice is how many events a back-fill asks for singly, before a consumer is the cheaper way.
	walkSlice = 16
	// scanSlice is how many it reads through a consumer, before it lets other sessions have a turn.
	scanSlice = 5000
	// maxRestarts bounds how often one round begins again because its index was reset under it.
	maxRestarts = 4
)

// round brings one index up to a batch of queued events, and then applies them.
type round struct {
	*Sessions
	feed *feed
	// The batch holds the session's events after from, up to through. What the index lacks before it comes from the stream.
	from, through uint64
	batch         []journal.Record
	// forgets holds those of the session above forgetsAfter.
	forgets      *forgets
	forgetsAfter uint64
}

// play returns the sequence that the index has reached.
func (r *round) play(ctx context.Context) (reached uint64, err error) {
	for range maxRestarts {
		if reached, err = r.attempt(ctx); !errors.Is(err, index.ErrReset) {
			break
		}
	}
	return reached, err
}

func (r *round) attempt(ctx context.Context) (reached uint64, err error) {
	// Most sessions that are behind are new or small, and need no consumer.
	reached, err = r.turn(ctx, r.turns, r.journal.Walk, walkSlice)
	for errors.Is(err, journal.ErrStop) {
		reached, err = r.turn(ctx, r.replays, r.journal.Scan, scanSlice)
	}
	return reached, err
}

// turn back-fills the index and applies the batch, or returns [journal.ErrStop] after a slice of the back-fill.
func (r *round) turn(ctx context.Context, limit *semaphore.Weighted, read rangeReader, slice int) (reached uint64, err error) {
	if err := limit.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer limit.Release(1)
	ix, err := r.config.Store.Acquire(r.feed.session)
	if err != nil {
		return 0, indexError{err}
	}
	defer ix.Release()
	if err := r.vet(ctx, ix); err != nil {
		return 0, err
	}
	// Counted here, since an index that has been reset says zero, and that would pass for an empty session.
	reached = ix.Position().Seq
	apply := func(record journal.Record) error {
		reached = max(reached, record.Seq)
		return r.apply(ctx, ix, record)
	}
	after, err := r.backFillStart(ctx, reached)
	// Nothing before a forget of everything counts, and that part of the stream may be being removed.
	if err == nil && r.forgets.whole.Seq > after {
		after, err = r.forgets.whole.Seq, apply(r.forgets.whole)
	}
	if err != nil {
		return 0, err
	}
	err = r.replayKinds(ctx, read, r.feed.session, subject.Inputs, after, r.from, func(record journal.Record) error {
		if slice--; slice < 0 {
			return journal.ErrStop
		}
		r.config.Replayed()
		return apply(record)
	})
	for i := 0; i < len(r.batch) && err == nil; i++ {
		err = apply(r.batch[i])
	}
	return reached, err
}

// backFillStart returns the sequence after which an index at reached lacks events, and looks for the forgets among them.
func (r *round) backFillStart(ctx context.Context, reached uint64) (after uint64, err error) {
	if after = reached; reached == 0 {
		if after, err = r.beforeFirst(ctx, r.feed.session, r.from); err != nil {
			return 0, err
		}
	}
	return after, r.lookAhead(ctx, after, reached == 0 && after == r.from)
}

// vet drops an index that was built from events that the stream no longer has.
func (r *round) vet(ctx context.Context, ix *index.Index) error {
	at := journal.Position(ix.Position())
	if r.feed.trusted || at.Seq == 0 {
		return nil
	}
	if err := r.journal.Verify(ctx, at); !errors.Is(err, journal.ErrReplaced) {
		return err
	}
	if err := r.config.Store.Drop(r.feed.session); err != nil {
		return indexError{err}
	}
	return index.ErrReset // start again with the empty one
}

// apply indexes one event. An invalid, erased or skipped one only moves the position.
func (r *round) apply(ctx context.Context, ix *index.Index, record journal.Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	input, _ := inbound.Parse(r.journal.Namespace, record)
	if r.feed.skipped[record.Seq] || r.forgets.covers(record.Seq, input) {
		input = nil
	} else if r.config.BeforeApply != nil {
		r.config.BeforeApply(record)
	}
	err := ix.Apply(index.Position(record.Position), input)
	if fault.IsPanic(err) {
		r.skip(record, err)
		err = ix.Apply(index.Position(record.Position), nil)
	}
	if err != nil {
		return indexError{err}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.feed.readers.wake(record.Seq)
	return nil
}

// skip leaves an event out of its session's index, until the worker restarts.
func (r *round) skip(record journal.Record, cause error) {
	r.config.Logger.Error("indexing an event panicked, so it is left out", "session", r.feed.session, "seq", record.Seq, fault.Attr(cause))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.feed.skipped == nil {
		r.feed.skipped = map[uint64]bool{}
	}
	r.feed.skipped[record.Seq] = true
}
