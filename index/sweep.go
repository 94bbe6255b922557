package index

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

const (
	sweepInterval = time.Second
	// maxOpenFiles leaves half of the usual limit of 1,024 descriptors to the rest of the process.
	maxOpenFiles = 512
	// inUseFor protects a busy index from memory pressure: closing it would only have it read again at once.
	inUseFor = time.Second
)

// flushPolicy says which buffers are worth writing when their index closes.
type flushPolicy uint8

const (
	flushAll flushPolicy = iota
	// flushLarge drops a buffer that is cheaper to replay than to write.
	flushLarge
	flushNothing
)

// usage is what open indexes hold.
type usage struct {
	memoryBytes int64
	files       int
}

func (s *Store) overCount() bool  { return len(s.indexes) > s.config.MaxOpen }
func (s *Store) overMemory() bool { return s.usage.memoryBytes > s.config.MaxMemoryBytes }
func (s *Store) overFiles() bool  { return s.usage.files > maxOpenFiles }

// measure brings the store's account of the index up to date, unless the index is being written or opened.
func (ix *Index) measure() {
	if !ix.mu.TryRLock() {
		return
	}
	defer ix.mu.RUnlock()
	if ix.state != nil {
		now := ix.state.usage()
		ix.store.mu.Lock()
		ix.store.account(ix, now)
		ix.store.mu.Unlock()
	}
}

func (s *Store) account(ix *Index, now usage) {
	s.usage.memoryBytes += now.memoryBytes - ix.usage.memoryBytes
	s.usage.files += now.files - ix.usage.files
	ix.usage = now
}

func (s *Store) sweepUntilClosed() {
	defer close(s.swept)
	ticker := time.NewTicker(max(min(sweepInterval, s.config.IdleAfter/2), time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-s.closing.Done():
			return
		case <-ticker.C:
			s.tendAll()
		case <-s.pressure:
		}
		for s.closing.Err() == nil {
			ix, policy := s.nextToClose()
			if ix == nil {
				break
			}
			s.evict(s.closing, ix, policy)
		}
	}
}

// tendAll frees the buffers of finished flushes, which a quiet session would otherwise keep.
func (s *Store) tendAll() {
	var large []*Index
	s.mu.Lock()
	for _, ix := range s.indexes {
		if ix.pins > 0 || ix.usage.memoryBytes >= tinyBufferBytes {
			large = append(large, ix)
		}
	}
	s.mu.Unlock()
	for _, ix := range large {
		if ix.mu.TryLock() {
			if ix.state != nil {
				ix.state.tend()
			}
			ix.mu.Unlock()
		}
		ix.measure()
	}
}

// nextToClose returns the least recently used index that is idle, or whose closing would ease a limit.
func (s *Store) nextToClose() (*Index, flushPolicy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	underPressure := flushLarge
	if s.usage.memoryBytes-s.config.MaxMemoryBytes > s.config.MaxMemoryBytes/4 || s.usage.files > maxOpenFiles*5/4 {
		underPressure = flushNothing // flushing has fallen behind
	}
	now := time.Now()
	for element := s.recent.Back(); element != nil; element = element.Prev() {
		ix := element.Value.(*Index)
		switch unused := now.Sub(ix.lastUsed); {
		case ix.pins > 0:
		case s.overCount(), s.overFiles() && ix.usage.files > 0, s.overMemory() && unused >= inUseFor:
			return ix, underPressure
		case unused >= s.config.IdleAfter:
			return ix, flushAll
		case !s.overFiles():
			return nil, flushNothing
		}
	}
	return nil, flushNothing
}

// evict closes an index that nobody holds. Whoever acquires it meanwhile waits, and then opens it again.
func (s *Store) evict(ctx context.Context, ix *Index, policy flushPolicy) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	s.mu.Lock()
	held := ix.pins > 0
	s.mu.Unlock()
	if held {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	ix.logIfFailed("close an index", ix.close(ctx, policy))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.account(ix, usage{})
	if ix.pins == 0 && s.indexes[ix.session] == ix {
		delete(s.indexes, ix.session)
		s.recent.Remove(ix.recency)
	}
}

// takeLargestFirst empties the store. The largest indexes would cost the most to replay.
func (s *Store) takeLargestFirst() []*Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	indexes := slices.SortedFunc(maps.Values(s.indexes), func(a, b *Index) int {
		return cmp.Compare(b.usage.memoryBytes, a.usage.memoryBytes)
	})
	clear(s.indexes)
	return indexes
}

// close flushes until ctx ends, and lets go of the index's memory and files. The caller holds the write lock.
func (ix *Index) close(ctx context.Context, policy flushPolicy) error {
	s := ix.state
	if s == nil {
		return nil
	}
	if policy == flushAll || policy == flushLarge && (s.flush != nil || s.fresh.bytes >= tinyBufferBytes) {
		if err := s.flushNow(ctx); ctx.Err() == nil {
			ix.logIfFailed("flush an index", err)
		}
	}
	ix.state = nil
	return s.close()
}
