package catchup

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/inbound"
	"github.com/taskbrief/taskbrief/internal/journal"
)

const (
	// replaySlice is how many events a back-fill reads before it lets other sessions have a turn.
	replaySlice = 5000
	// maxRestarts bounds how often one round begins again because its index was reset under it.
	maxRestarts = 4
)

// round brings one index up to a batch of queued events, and then applies them.
type round struct {
	*Sessions
	feed *feed
	// from is where the batch starts: whatever the index lacks up to there comes from the stream.
	from     uint64
	batch    []journal.Record
	erasures []Erasure
}

// play returns the sequence that the index has reached.
func (r round) play(ctx context.Context) (reached uint64, err error) {
	for range maxRestarts {
		if reached, err = r.attempt(ctx); !errors.Is(err, index.ErrReset) {
			break
		}
	}
	return reached, err
}

func (r round) attempt(ctx context.Context) (reached uint64, err error) {
	// An index at or past level lacks nothing before the batch.
	for level := r.from; ; {
		behind := false
		err := r.withIndex(ctx, r.turns, func(ix *index.Index) error {
			if err := r.vet(ctx, ix); err != nil {
				return err
			}
			if reached = ix.Position().Seq; reached < level {
				if missing, err := r.holdsAny(ctx, r.feed.session, reached, r.from); missing || err != nil {
					behind = true
					return err
				}
			}
			for _, record := range r.batch {
				if err := r.apply(ctx, ix, record); err != nil {
					return err
				}
				reached = record.Seq
			}
			return nil
		})
		if err != nil || !behind {
			return reached, err
		}
		if level, err = r.backfill(ctx); err != nil {
			return 0, err
		}
	}
}

// backfill replays one slice of the stream into the index. Once nothing is left, it returns where the index stands.
func (r round) backfill(ctx context.Context) (level uint64, err error) {
	events := 0
	err = r.withIndex(ctx, r.replays, func(ix *index.Index) error {
		level = ix.Position().Seq
		return r.Replay(ctx, r.feed.session, level, r.from, func(record journal.Record) error {
			if events++; events > replaySlice {
				return journal.ErrStop
			}
			level = record.Seq
			return r.apply(ctx, ix, record)
		})
	})
	r.config.Replayed(min(events, replaySlice))
	if errors.Is(err, journal.ErrStop) {
		return r.from, nil
	}
	return level, err
}

func (r round) withIndex(ctx context.Context, limit *semaphore.Weighted, use func(*index.Index) error) error {
	if err := limit.Acquire(ctx, 1); err != nil {
		return err
	}
	defer limit.Release(1)
	ix, err := r.config.Store.Acquire(r.feed.session)
	if err != nil {
		return indexError{err}
	}
	defer ix.Release()
	return use(ix)
}

// vet drops an index that may hold erased bytes, or that was built from events that the stream no longer has.
func (r round) vet(ctx context.Context, ix *index.Index) error {
	at := journal.Position(ix.Position())
	drop := false
	if n := len(r.erasures); n > 0 && r.erasures[n-1].Seq > r.feed.purged {
		drop = at.Seq < r.erasures[n-1].Seq
	}
	if !drop && !r.feed.trusted && at.Seq > 0 {
		err := r.journal.Verify(ctx, at)
		if drop = errors.Is(err, journal.ErrReplaced); err != nil && !drop {
			return err
		}
	}
	var outcome error
	if drop {
		if err := r.config.Store.Drop(r.feed.session); err != nil {
			return indexError{err}
		}
		outcome = index.ErrReset // start again with the empty one
	}
	if n := len(r.erasures); n > 0 {
		r.feed.purged = r.erasures[n-1].Seq
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.feed.trusted = true
	return outcome
}

// apply indexes one event. An invalid, erased or skipped one only moves the position.
func (r round) apply(ctx context.Context, ix *index.Index, record journal.Record) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = r.skip(record, cause)
		}
	}()
	input, _ := inbound.Parse(r.journal.Namespace, record)
	if r.feed.skipped[record.Seq] || erased(r.erasures, record.Seq, input) {
		input = nil
	} else if r.config.BeforeApply != nil {
		r.config.BeforeApply(record)
	}
	if err := ix.Apply(index.Position(record.Position), input); err != nil {
		return indexError{err}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.feed.readers.wake(record.Seq)
	return nil
}

// skip rebuilds the index without an event that panicked, since the panic may have left it half written.
func (r round) skip(record journal.Record, cause any) error {
	r.config.Logger.Error("indexing an event panicked; the session's briefs are degraded until the worker restarts",
		"session", r.feed.session, "seq", record.Seq, "panic", fmt.Sprintf("%T", cause), "stack", string(debug.Stack()))
	r.mu.Lock()
	if r.feed.skipped == nil {
		r.feed.skipped = map[uint64]bool{}
	}
	r.feed.skipped[record.Seq] = true
	r.mu.Unlock()
	return indexError{errors.Join(index.ErrReset, r.config.Store.Drop(r.feed.session))}
}
