package index

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/store"
)

const (
	sweepInterval = time.Second
	// maxOpenIndexes bounds the open indexes, beyond those in use.
	maxOpenIndexes = 20_000
	// maxOpenFiles leaves half of the usual limit of 1,024 descriptors to the rest of the process.
	maxOpenFiles = 512
	// inUseFor protects a busy index from memory pressure: closing it would only have it read again at once.
	inUseFor = time.Second
	// takingTurnsFor is how long an unused index may only be waiting for its turn among many active sessions.
	takingTurnsFor = time.Minute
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

func (s *Store) overCount() bool  { return len(s.slots) > maxOpenIndexes }
func (s *Store) overMemory() bool { return s.usage.memoryBytes > s.config.MaxMemoryBytes }
func (s *Store) overFiles() bool  { return s.usage.files > maxOpenFiles }

func (s *Store) account(sl *slot, now usage) {
	s.usage.memoryBytes += now.memoryBytes - sl.usage.memoryBytes
	s.usage.files += now.files - sl.usage.files
	sl.usage = now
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
			sl, policy := s.nextToClose()
			if sl == nil {
				break
			}
			s.evict(s.closing, sl, policy)
		}
	}
}

// tendAll frees the buffers of finished flushes, which a quiet session would otherwise keep.
func (s *Store) tendAll() {
	var large []*slot
	s.mu.Lock()
	for _, sl := range s.slots {
		if sl.pins > 0 || sl.usage.memoryBytes >= store.TinyBufferBytes {
			large = append(large, sl)
		}
	}
	s.mu.Unlock()
	for _, sl := range large {
		if sl.mu.TryLock() {
			if sl.state != nil {
				sl.state.Tend()
			}
			sl.mu.Unlock()
		}
		sl.measure()
	}
}

// nextToClose returns the least recently used index that is idle, or whose closing would ease a limit.
func (s *Store) nextToClose() (*slot, flushPolicy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	underPressure := flushLarge
	if s.usage.memoryBytes-s.config.MaxMemoryBytes > s.config.MaxMemoryBytes/4 || s.usage.files > maxOpenFiles*5/4 {
		underPressure = flushNothing // flushing has fallen behind
	}
	now := time.Now()
	for element := s.recent.Back(); element != nil; element = element.Prev() {
		sl := element.Value.(*slot)
		switch unused := now.Sub(sl.lastUsed); {
		case sl.pins > 0:
		case s.overCount(), s.overFiles() && sl.usage.files > 0, s.overMemory() && unused >= takingTurnsFor:
			return sl, underPressure
		case s.overMemory() && unused >= inUseFor:
			return cmp.Or(s.anyTiny(now), sl), underPressure
		case unused >= s.config.IdleAfter:
			return sl, flushAll
		case !s.overFiles():
			return nil, flushNothing
		}
	}
	return nil, flushNothing
}

// anyTiny picks an unused index that is cheap to replay, by chance. When active sessions take turns and do not all
// fit, the least recently used is the one needed next, and closing that would make every turn a replay.
func (s *Store) anyTiny(now time.Time) *slot {
	tries := 16
	for _, sl := range s.slots {
		if sl.pins == 0 && sl.usage.files == 0 && sl.usage.memoryBytes < store.TinyBufferBytes && now.Sub(sl.lastUsed) >= inUseFor {
			return sl
		}
		if tries--; tries == 0 {
			break
		}
	}
	return nil
}

// evict closes an index that nobody holds. Whoever acquires it meanwhile waits, and then opens it again.
func (s *Store) evict(ctx context.Context, sl *slot, policy flushPolicy) {
	sl.mu.Lock()
	defer sl.mu.Unlock()
	s.mu.Lock()
	held := sl.pins > 0
	s.mu.Unlock()
	if held {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	sl.logIfFailed("close an index", sl.close(ctx, policy))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.account(sl, usage{})
	if sl.pins == 0 && s.slots[sl.session] == sl {
		delete(s.slots, sl.session)
		s.recent.Remove(sl.recency)
	}
}

// takeLargestFirst empties the store. The largest indexes would cost the most to replay.
func (s *Store) takeLargestFirst() []*slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	indexes := slices.SortedFunc(maps.Values(s.slots), func(a, b *slot) int {
		return cmp.Compare(b.usage.memoryBytes, a.usage.memoryBytes)
	})
	clear(s.slots)
	return indexes
}
