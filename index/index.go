// Package index holds each session's documents and ranks them against a task.
//
// An index is a cache of the session's log. Its newest passages wait in a buffer and reach Bleve in batches, so
// what it has not flushed is safe to lose: it then reports an earlier [Position], and the caller replays the rest.
// Scores come from postings and exact statistics, so they do not depend on what was flushed or merged.
package index

import (
	"context"
	"errors"
	"fmt"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ErrReset says that the index was dropped or found damaged, and is empty again.
// Acquire it anew, and replay from its position.
var ErrReset = errors.New("the index was reset and must be rebuilt")

var errClosed = errors.New("the index is closed")

// Position is an event's place in the log, and the time at which it was stored.
type Position = event.Position

// Index is a hold on one session's documents. One goroutine may apply events while any number search.
//
// Once the index has been dropped or found damaged, every call on this hold fails with [ErrReset], so that neither
// a search nor a replay goes on with less than it believes is there.
type Index struct {
	*slot
	incarnation uint64
}

var _ search.Searcher = (*Index)(nil)

// Position returns the position of the last applied event. After a reset it is zero.
func (ix *Index) Position() Position {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if s, err := ix.current(); err == nil {
		return s.Position()
	}
	return Position{}
}

// current returns the state that this hold is for. The caller holds the lock.
func (ix *Index) current() (*state, error) {
	switch {
	case ix.state == nil:
		return nil, errClosed
	case ix.incarnation != ix.incarnations:
		return nil, ErrReset
	default:
		return ix.state, nil
	}
}

// Apply indexes one event, which the next search sees. A nil input only advances the position, and an event at or
// below the position is ignored. After an error the event has not been applied. If its text makes the analysis panic,
// that is an error too, and the index is as it was.
func (ix *Index) Apply(at Position, input event.Input) error {
	if err := ix.awaitDisk(); err != nil {
		return err
	}
	// Analysis is the slow part, and searches go on beside it.
	var planned *state
	change, err := read(ix, func(s *state) (change store.Change, err error) {
		if at.Seq <= s.Position().Seq {
			return change, nil
		}
		planned = s
		err = fault.Catch(func() (err error) {
			change, err = s.Plan(at, input)
			return err
		})
		return change, err
	})
	if err != nil || planned == nil {
		return err
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.state != planned {
		return ErrReset
	}
	if change.ForgetAll {
		ix.logIfFailed("remove a forgotten index", ix.wipe())
	}
	err = fault.Catch(func() error {
		ix.state.updateVectors(ix.state.Commit(at, change))
		return nil
	})
	if err != nil {
		ix.logIfFailed("remove a half-written index", ix.reset())
		return fmt.Errorf("%w: %w", ErrReset, err)
	}
	return nil
}

// awaitDisk holds back a writer that has outrun the disk, and refuses it once a failing disk has filled the buffer.
func (ix *Index) awaitDisk() error {
	for {
		ix.mu.RLock()
		s, err := ix.current()
		var wait func(context.Context) error
		hasRoom := false
		if err == nil {
			wait = s.Stall()
			hasRoom = s.HasRoomWithoutDisk()
		}
		ix.mu.RUnlock()
		if wait == nil {
			return err
		}

		switch err := wait(context.Background()); {
		case errors.Is(err, disk.ErrDamaged), errors.Is(err, context.Canceled):
			return nil // Apply goes on to report the reset
		case err != nil && hasRoom:
			return nil
		case err != nil:
			return fmt.Errorf("the buffer of index %s is full, and it cannot be written: %w", ix.dir, err)
		}
		ix.mu.Lock()
		if ix.state == s {
			s.Tend()
		}
		ix.mu.Unlock()
	}
}

// read runs f under the read lock, and resets the index if f finds it damaged.
func read[T any](ix *Index, f func(*state) (T, error)) (value T, err error) {
	var s *state
	func() {
		ix.mu.RLock()
		defer ix.mu.RUnlock()
		s, err = ix.current()
		if err == nil {
			err = s.Damage()
		}
		if err == nil {
			value, err = f(s)
		}
	}()
	if !errors.Is(err, disk.ErrDamaged) {
		return value, err
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.state == s {
		ix.store.config.Logger.Warn("rebuilding a damaged index", "session", ix.session, fault.Attr(err))
		ix.logIfFailed("remove a damaged index", ix.reset())
	}
	return value, fmt.Errorf("%w: %s", ErrReset, err.Error()) // a panic here is the disk's, and must not be held against an event
}

// Compact removes the bytes of every document that has been forgotten or replaced so far, from the index's files and
// from the caches. Searches go on meanwhile. After an error, only [Store.Drop] is sure to remove them.
func (ix *Index) Compact(ctx context.Context) error {
	analysis.ClearCache()
	if engine := ix.store.config.Semantic; engine != nil {
		engine.ForgetRecent()
	}
	for through := ix.Position().Seq; ; {
		ix.mu.Lock()
		s, err := ix.current()
		if err != nil {
			ix.mu.Unlock()
			return err
		}
		wait := s.FlushRemovals(through)
		ix.mu.Unlock()
		if wait == nil {
			return s.Compact(ctx)
		}
		if err := wait(ctx); err != nil {
			return err
		}
	}
}

// Release ends one [Store.Acquire]. A call that is still running on the index stays safe, but may fail.
func (ix *Index) Release() { ix.unpin() }
