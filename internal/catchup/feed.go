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
	scheduled   bool
	running     bool
	// wanted asks for another round.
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
		if !f.running && !f.wanted && f.skipped == nil {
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
	s.schedule(f)
}

func (s *Sessions) takeQueue(f *feed) []journal.Record {
	queue := f.queue
	s.queuedBytes -= f.queuedBytes
	f.from, f.queue, f.queuedBytes = f.last(), nil, 0
	return queue
}

// schedule has a round start in the background, when the sessions before it have had theirs.
func (s *Sessions) schedule(f *feed) {
	if !f.scheduled && !f.running {
		f.scheduled, s.scheduled = true, append(s.scheduled, f)
	}
	f.wanted = true
	if len(s.scheduled) > 0 && s.schedulers < maxSchedulers {
		s.schedulers++
		s.spawn(func() {
			for len(s.scheduled) > 0 {
				next := s.scheduled[0]
				if next.scheduled, s.scheduled = false, s.scheduled[1:]; !next.running {
					s.run(next)
				}
			}
			s.schedulers--
		})
	}
}

// hurry has a round start at once, for a reader: it must not wait for thousands of sessions that nobody is reading.
func (s *Sessions) hurry(f *feed) {
	f.wanted = true
	if !f.running {
		f.running = true
		s.spawn(func() { s.run(f) })
	}
}

// spawn runs work in a goroutine that holds the lock.
func (s *Sessions) spawn(work func()) {
	if s.ctx.Err() == nil {
		s.feeding.Go(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			work()
		})
	}
}

// run feeds a session in rounds, until none is wanted. It is called with the lock held, and lets go of it meanwhile.
func (s *Sessions) run(f *feed) {
	f.running = true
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
