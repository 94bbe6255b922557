package index

import (
	"container/list"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/semantic"
)

// state is an open index.
type state struct {
	*store.State
	// vectors is nil without an embedder.
	vectors *semantic.Session
}

func (s *state) close() error {
	if s.vectors != nil {
		s.vectors.Close()
	}
	return s.Close()
}

func (s *state) usage() usage {
	bytes, files := s.Usage()
	if s.vectors != nil {
		bytes += s.vectors.MemoryBytes()
	}
	return usage{memoryBytes: int64(bytes), files: files}
}

// slot is a session's place in the store, which all holds on its index share.
type slot struct {
	store   *Store
	session string
	dir     string

	mu sync.RWMutex
	// state is nil while the index is closed.
	state *state
	// incarnations counts the times that the index was opened or reset.
	incarnations uint64

	// The store's lock guards these.
	pins     int
	lastUsed time.Time
	recency  *list.Element
	usage    usage
}

// open returns a hold on the index, and loads it unless it is open.
func (sl *slot) open() (*Index, error) {
	sl.mu.RLock()
	ix := &Index{slot: sl, incarnation: sl.incarnations}
	isOpen := sl.state != nil
	sl.mu.RUnlock()
	if isOpen {
		return ix, nil
	}

	sl.mu.Lock()
	defer sl.mu.Unlock()
	if sl.store.closing.Err() != nil {
		return nil, errClosed
	}
	if sl.state == nil {
		sl.load()
	}
	ix.incarnation = sl.incarnations
	return ix, nil
}

// load reads the index from disk. One that cannot be used starts again from nothing.
func (sl *slot) load() {
	sl.incarnations++
	sl.state = sl.newState()
	if _, err := os.Stat(sl.dir); errors.Is(err, os.ErrNotExist) {
		return
	}
	if err := fault.Catch(sl.state.Load); err != nil {
		sl.store.config.Logger.Warn("rebuilding an unusable index", "session", sl.session, fault.Attr(err))
		sl.logIfFailed("remove an unusable index", sl.wipe())
	}
	sl.state.updateVectors(nil)
}

// reset wipes the index and ends every hold on it. The caller holds the write lock.
func (sl *slot) reset() error {
	sl.incarnations++
	return sl.wipe()
}

// wipe empties the index, in memory and on disk. The caller holds the write lock.
func (sl *slot) wipe() error {
	if sl.state != nil {
		sl.logIfFailed("close an index", sl.state.close())
	}
	sl.state = sl.newState()
	return os.RemoveAll(sl.dir)
}

func (sl *slot) newState() *state {
	s := &state{State: store.New(sl.dir, sl.store.shared)}
	sl.followVectors(s)
	return s
}

func (sl *slot) logIfFailed(action string, err error) {
	if err != nil {
		sl.store.config.Logger.Warn("could not "+action, "session", sl.session, "error", err)
	}
}

func (sl *slot) unpin() {
	s := sl.store
	sl.measure()
	s.mu.Lock()
	defer s.mu.Unlock()
	sl.pins--
	sl.lastUsed = time.Now()
	s.recent.MoveToFront(sl.recency)
	if s.overCount() || s.overMemory() || s.overFiles() {
		select {
		case s.pressure <- struct{}{}:
		default:
		}
	}
}

// keepOpen counts embedding as use, so that a long backlog outlasts the idle time.
func (sl *slot) keepOpen() {
	sl.measure()
	sl.store.mu.Lock()
	defer sl.store.mu.Unlock()
	sl.lastUsed = time.Now()
	sl.store.recent.MoveToFront(sl.recency)
}

// measure brings the store's account of the index up to date, unless the index is being written or opened.
func (sl *slot) measure() {
	if !sl.mu.TryRLock() {
		return
	}
	defer sl.mu.RUnlock()
	if sl.state != nil {
		now := sl.state.usage()
		sl.store.mu.Lock()
		sl.store.account(sl, now)
		sl.store.mu.Unlock()
	}
}

// close flushes until ctx ends, and lets go of the index's memory and files. The caller holds the write lock.
func (sl *slot) close(ctx context.Context, policy flushPolicy) error {
	s := sl.state
	if s == nil {
		return nil
	}
	if policy == flushAll || policy == flushLarge && s.WorthFlushing() {
		if err := s.Flush(ctx); ctx.Err() == nil {
			sl.logIfFailed("flush an index", err)
		}
	}
	sl.state = nil
	return s.close()
}
