package index

import (
	"cmp"
	"container/list"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Config sets up a [Store].
type Config struct {
	// Dir holds one folder a session. Required. One process may use it at a time.
	Dir string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// IdleAfter is how long an unused index stays open. Default: 5 minutes.
	IdleAfter time.Duration
	// MaxMemoryBytes bounds the heap that open indexes hold, beyond those in use. Default: 160 MiB.
	MaxMemoryBytes int64
	// Semantic adds search by meaning. Default: keywords alone.
	Semantic *semantic.Engine
}

// Store opens sessions' indexes on demand, and closes those that are idle or take room that others need.
//
// Locks are taken in this order: a session's slot.mu; then either Store.mu or semantic's Session.mu; then semantic's Engine.mu.
type Store struct {
	config Config
	shared *disk.Shared

	// closing ends when Close is called, and swept is closed once the sweeper has left.
	closing    context.Context
	beginClose context.CancelFunc
	swept      chan struct{}
	pressure   chan struct{}

	mu    sync.Mutex
	slots map[string]*slot
	// recent holds every index, the most recently used first.
	recent list.List
	usage  usage
}

// sessionFolders matches the names of the sessions' folders.
var sessionFolders = strings.Repeat("[0-9a-f]", 32)

// Open returns a store over config.Dir. A folder that cannot be written costs a warning: sessions are then served
// from memory for as long as they fit their buffers.
func Open(config Config) (*Store, error) {
	if config.Dir == "" {
		return nil, errors.New("open the indexes: Config.Dir is empty")
	}
	if config.IdleAfter < 0 || config.MaxMemoryBytes < 0 {
		return nil, errors.New("open the indexes: IdleAfter and MaxMemoryBytes cannot be negative")
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.IdleAfter = cmp.Or(config.IdleAfter, 5*time.Minute)
	config.MaxMemoryBytes = cmp.Or(config.MaxMemoryBytes, 160<<20)
	if err := private.Folder(config.Dir, sessionFolders); err != nil {
		config.Logger.Warn("cannot write to the index folder, so only small sessions can be searched", "error", err)
	}

	s := &Store{
		config:   config,
		shared:   disk.NewShared(config.Logger),
		swept:    make(chan struct{}),
		pressure: make(chan struct{}, 1),
		slots:    map[string]*slot{},
	}
	s.closing, s.beginClose = context.WithCancel(context.Background())
	go s.sweepUntilClosed()
	return s, nil
}

// Acquire returns the session's index, which stays open until [Index.Release].
// A missing, corrupt or outdated index comes back empty, at position zero.
func (s *Store) Acquire(session string) (*Index, error) {
	sl, err := s.pin(session)
	if err != nil {
		return nil, err
	}
	ix, err := sl.open()
	if err != nil {
		sl.unpin()
	}
	return ix, err
}

func (s *Store) pin(session string) (*slot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return nil, errClosed
	}
	sl := s.slots[session]
	if sl == nil {
		sl = &slot{store: s, session: session, dir: s.dirOf(session)}
		sl.recency = s.recent.PushFront(sl)
		s.slots[session] = sl
	}
	sl.pins++
	return sl, nil
}

// dirOf uses a hash, which is safe as a name on any file system, case-insensitive ones too.
func (s *Store) dirOf(session string) string {
	sum := sha256.Sum256([]byte(session))
	return filepath.Join(s.config.Dir, hex.EncodeToString(sum[:16]))
}

// Holds reports whether the store may have anything of a session, in memory or on disk.
func (s *Store) Holds(session string) bool {
	s.mu.Lock()
	open := s.slots[session] != nil
	s.mu.Unlock()
	_, err := os.Stat(s.dirOf(session))
	return open || !errors.Is(err, os.ErrNotExist)
}

// Drop removes all that the store holds of a session, in memory and on disk.
// Those who hold its index get [ErrReset].
func (s *Store) Drop(session string) error {
	sl, err := s.pin(session)
	if err != nil {
		return err
	}
	sl.mu.Lock()
	err = sl.reset()
	sl.mu.Unlock()
	sl.unpin()
	s.evict(s.closing, sl, flushNothing)
	analysis.ClearCache()
	if s.config.Semantic != nil {
		s.config.Semantic.ForgetRecent()
	}
	if err != nil {
		return fmt.Errorf("drop the index of session %s: %w", session, err)
	}
	return nil
}

// OpenCount returns the number of open indexes.
func (s *Store) OpenCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.slots)
}

// closeTimeout bounds the flushing in [Store.Close]. What is left is replayed at the next start.
const closeTimeout = 3 * time.Second

// Close flushes what it can within a few seconds, and closes every index, held or not.
func (s *Store) Close() error {
	s.mu.Lock()
	if s.closing.Err() != nil {
		s.mu.Unlock()
		return nil
	}
	s.beginClose()
	s.mu.Unlock()
	<-s.swept

	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var errs []error
	for _, sl := range s.takeLargestFirst() {
		sl.mu.Lock()
		errs = append(errs, sl.close(ctx, flushAll))
		sl.mu.Unlock()
	}
	s.shared.Close()
	return errors.Join(errs...)
}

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
