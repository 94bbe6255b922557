package catchup

import (
	"time"

	"github.com/taskbrief/taskbrief/internal/journal"
)

// failurePause is how long a session's failure is repeated to readers before the session is tried again.
const failurePause = 250 * time.Millisecond

// feed carries one session's events to its index. The lock of [Sessions] guards it.
type feed struct {
	session string
	// queue holds every event of the session above from that the follower has passed.
	from        uint64
	queue       []journal.Record
	queuedBytes int
	running     bool
	// wanted asks for another round, for a reader that found the index behind.
	wanted  bool
	readers waiters
	// trusted says that the index is known to have been built from this stream.
	trusted  bool
	failure  error
	failedAt time.Time
	// skipped holds the events that panicked while being indexed.
	skipped map[uint64]bool

	// purged is the newest erasure that the index has been dropped for. Only the running round uses it.
	purged uint64
}

// last is a sequence that the session has no event above, as far as the follower has read.
func (f *feed) last() uint64 {
	if len(f.queue) > 0 {
		return f.queue[len(f.queue)-1].Seq
	}
	return f.from
}

func (s *Sessions) feedOf(session string) *feed {
	f := s.feeds[session]
	if f == nil {
		s.dropIdleFeeds()
		f = &feed{session: session, from: s.position.Seq}
		s.feeds[session] = f
	}
	return f
}

func (s *Sessions) dropIdleFeeds() {
	if len(s.feeds) < maxIdleFeeds {
		return
	}
	for session, f := range s.feeds {
		if len(s.feeds) < maxIdleFeeds*9/10 {
			return
		}
		if !f.running && f.skipped == nil {
			s.queuedBytes -= f.queuedBytes
			delete(s.feeds, session)
		}
	}
}

func (s *Sessions) enqueue(f *feed, record journal.Record) {
	const recordOverheadBytes = 200
	size := len(record.Data) + recordOverheadBytes
	if f.queuedBytes+size > maxSessionQueueBytes || s.queuedBytes+size > maxQueueBytes {
		s.takeQueue(f)
		f.from = record.Seq
	} else {
		f.queue = append(f.queue, record)
		f.queuedBytes += size
		s.queuedBytes += size
	}
	s.kick(f)
}

func (s *Sessions) takeQueue(f *feed) []journal.Record {
	queue := f.queue
	s.queuedBytes -= f.queuedBytes
	f.from, f.queue, f.queuedBytes = f.last(), nil, 0
	return queue
}

// kick makes sure that a round starts after now.
func (s *Sessions) kick(f *feed) {
	f.wanted = true
	if !f.running && s.ctx.Err() == nil {
		f.running = true
		s.feeding.Go(func() { s.run(f) })
	}
}

// run feeds a session in rounds, until none is wanted.
func (s *Sessions) run(f *feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f.wanted && s.ctx.Err() == nil {
		f.wanted = false
		next := round{Sessions: s, feed: f, from: f.from, erasures: s.erasures[f.session]}
		next.batch = s.takeQueue(f)
		taken := f.from

		s.mu.Unlock()
		reached, err := next.play(s.ctx)
		s.mu.Lock()

		if err == nil && f.from == taken {
			f.from = min(f.from, reached) // nothing lies between the two, so no reader need look there again
		}
		if f.failure, f.failedAt = err, time.Now(); err != nil && s.ctx.Err() == nil {
			s.config.Logger.Warn("could not update an index", "session", f.session, "error", err)
		}
		f.readers.wakeAll(err)
		if err != nil {
			s.pause()
		}
	}
	f.running = false
}

// pause keeps a failing session from spinning. It is called with the lock held.
func (s *Sessions) pause() {
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-time.After(failurePause):
	case <-s.ctx.Done():
	}
}
