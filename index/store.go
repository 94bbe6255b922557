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
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/disk"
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
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		config.Logger.Warn("cannot make the index folder, so only small sessions can be searched", "error", err)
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
