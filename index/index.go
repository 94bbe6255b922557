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
