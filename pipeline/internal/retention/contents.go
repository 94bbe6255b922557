package retention

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// A session's contents are kept between forgets if reading them took worthKeeping events, for maxKept sessions at most.
	worthKeeping = 64
	maxKept      = 32
	// keptFor bounds what they hold of events that have left the stream.
	keptFor = time.Hour
	// maxReading bounds the sessions being read at once, each of which may take a consumer.
	maxReading = 8
)

// contents says which of a session's events hold which documents, as far as they have been read. So each event is read
// once, however many documents are forgotten.
type contents struct {
	lock   *semaphore.Weighted
	inputs inputs
	briefs briefs
	// read counts the events that it took.
	read int

	// The lock of the shelf guards these.
	users int
	made  time.Time
}

// shelf holds the contents that are in use, and those that are worth keeping.
type shelf struct {
	reading *semaphore.Weighted

	mu          sync.Mutex
	inUse, kept map[string]*contents
}

func newShelf() *shelf {
	return &shelf{reading: semaphore.NewWeighted(maxReading), inUse: map[string]*contents{}, kept: map[string]*contents{}}
}

// use gives a session's contents to one caller at a time. A forget of everything needs each event only once, and gets
// contents of its own.
func (s *shelf) use(ctx context.Context, session string, all bool, work func(*contents) error) error {
	c := &contents{}
	if all {
		s.discard(session)
	} else {
		c = s.take(session)
		keep := true
		defer func() { s.putBack(session, c, keep) }()
		if err := c.lock.Acquire(ctx, 1); err != nil {
			return err
		}
		defer func() {
			keep = c.read >= worthKeeping
			c.lock.Release(1)
		}()
	}
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.reading.Release(1)
	return work(c)
}

func (s *shelf) take(session string) *contents {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := cmp.Or(s.inUse[session], s.kept[session])
	if c == nil {
		c = &contents{lock: semaphore.NewWeighted(1), made: time.Now()}
	}
	delete(s.kept, session)
	s.inUse[session] = c
	c.users++
	return c
}

func (s *shelf) putBack(session string, c *contents, keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.users--; c.users > 0 {
		return
	}
	delete(s.inUse, session)
	if !keep || time.Since(c.made) > keptFor {
		return
	}
	if s.kept[session] = c; len(s.kept) > maxKept {
		// The one that is cheapest to read again goes.
		delete(s.kept, slices.MinFunc(slices.Collect(maps.Keys(s.kept)), func(a, b string) int { return s.kept[a].read - s.kept[b].read }))
	}
}

func (s *shelf) discard(session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.kept, session)
}

// expire lets go of the contents that were begun before a time.
func (s *shelf) expire(_ context.Context, before time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.kept, func(_ string, c *contents) bool { return c.made.Before(before) })
	return nil
}
