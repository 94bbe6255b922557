// Package index holds each session's documents and ranks them against a task.
//
// An index is a cache of the session's log. Its newest passages wait in a buffer and reach Bleve in batches, so
// what it has not flushed is safe to lose: it then reports an earlier [Position], and the caller replays the rest.
// Scores come from postings and exact statistics, so they do not depend on what was flushed or merged.
package index

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ErrReset says that the index was dropped or found damaged, and is empty again.
// Read [Index.Position] and replay from there.
var ErrReset = errors.New("the index was reset and must be rebuilt")

var (
	errClosed  = errors.New("the index is closed")
	errDamaged = errors.New("the index is damaged")
)

// Position is an event's place in the log, and the time at which it was stored.
type Position struct {
	Seq  uint64
	Time time.Time
}

// Index is one session's documents. One goroutine may apply events while any number search.
type Index struct {
	store   *Store
	session string
	dir     string

	mu sync.RWMutex
	// state is nil while the index is closed. A reset replaces it.
	state *state
	// wasReset makes Apply fail until Position has been read, so that a replay under way leaves no gap.
	wasReset atomic.Bool

	// The store's lock guards these.
	pins     int
	lastUsed time.Time
	recency  *list.Element
	usage    usage
}

var _ search.Searcher = (*Index)(nil)

// Position returns the position of the last applied event. Reading it acknowledges a reset, so only the goroutine
// that applies events should call it.
func (ix *Index) Position() Position {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	ix.wasReset.Store(false)
	if ix.state == nil {
		return Position{}
	}
	return ix.state.position
}

// Apply indexes one event, which the next search sees. A nil input only advances the position, and an event at or
// below the position is ignored. After an error the event has not been applied.
func (ix *Index) Apply(at Position, input event.Input) error {
	if err := ix.awaitRoom(); err != nil {
		return err
	}
	// Analysis is the slow part, and searches go on beside it.
	var (
		planned *state
		c       change
	)
	err := ix.read(func(s *state) (err error) {
		if ix.wasReset.Load() {
			return ErrReset
		}
		if at.Seq > s.position.Seq {
			planned = s
			c, err = s.plan(at, input)
		}
		return err
	})
	if err != nil || planned == nil {
		return err
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.state != planned {
		return ErrReset
	}
	if c.forgetAll {
		ix.logIfFailed("remove a forgotten index", ix.wipe())
	}
	ix.state.commit(at, c)
	return nil
}

// awaitRoom holds back a writer that has outrun the disk, and refuses it if the disk is failing.
func (ix *Index) awaitRoom() error {
	for {
		ix.mu.RLock()
		s := ix.state
		if s == nil || s.flush == nil || !s.fresh.holds(maxBufferedBatches) {
			ix.mu.RUnlock()
			return nil
		}
		running := s.flush
		ix.mu.RUnlock()

		switch err := running.wait(context.Background()); {
		case errors.Is(err, errDamaged), errors.Is(err, context.Canceled):
			return nil // Apply goes on to report the reset
		case err != nil:
			return fmt.Errorf("the buffer of index %s is full, and it cannot be written: %w", ix.dir, err)
		}
		ix.mu.Lock()
		if ix.state == s {
			s.tend()
		}
		ix.mu.Unlock()
	}
}

// read runs f under the read lock, and resets the index if f finds it damaged.
func (ix *Index) read(f func(*state) error) error {
	ix.mu.RLock()
	s := ix.state
	err := errClosed
	if s != nil {
		err = guard(func() error {
			if err := s.disk.damage(); err != nil {
				return err
			}
			return f(s)
		})
	}
	ix.mu.RUnlock()
	if !errors.Is(err, errDamaged) {
		return err
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.state == s {
		ix.store.config.Logger.Warn("rebuilding a damaged index", "session", ix.session, "error", err)
		ix.logIfFailed("remove a damaged index", ix.wipe())
		ix.wasReset.Store(true)
	}
	return fmt.Errorf("%w: %w", ErrReset, err)
}

// guard turns a panic into an error. That includes the fault from reading a mapped file that has been cut short.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return f()
}

// open loads the index unless it is open. One that cannot be used starts again from nothing.
func (ix *Index) open() error {
	ix.mu.RLock()
	isOpen := ix.state != nil
	ix.mu.RUnlock()
	if isOpen {
		return nil
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.store.closing.Err() != nil {
		return errClosed
	}
	if ix.state != nil {
		return nil
	}
	ix.wasReset.Store(false)
	ix.state = ix.newState()
	if _, err := os.Stat(ix.dir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := guard(ix.state.load); err != nil {
		ix.store.config.Logger.Warn("rebuilding an unusable index", "session", ix.session, "error", err)
		ix.logIfFailed("remove an unusable index", ix.wipe())
	}
	return nil
}

// wipe empties the index, in memory and on disk. The caller holds the write lock.
func (ix *Index) wipe() error {
	if ix.state != nil {
		ix.logIfFailed("close an index", ix.state.close())
	}
	ix.state = ix.newState()
	return os.RemoveAll(ix.dir)
}

func (ix *Index) newState() *state {
	return newState(&disk{dir: ix.dir, shared: ix.store.shared})
}

func (ix *Index) logIfFailed(action string, err error) {
	if err != nil {
		ix.store.config.Logger.Warn("could not "+action, "session", ix.session, "error", err)
	}
}
