package catchup

import (
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

// failurePause is how long a session's failure is repeated to readers before the session is tried again.
const failurePause = 250 * time.Millisecond

// feed carries one session's events to its index. The lock of [Sessions] guards it.
type feed struct {
	session string
	// queue holds the session's events after sequence from, up to the follower's position.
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
	// lastForget is the sequence of the session's newest forget. It is known for certain once the index is trusted.
	lastForget uint64
	// emptied says that the session's newest event forgot all of it.
	emptied bool
	usedAt  time.Time
}

func (f *feed) isIdle() bool { return !f.running && !f.wanted && f.skipped == nil }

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
	f.usedAt = time.Now()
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
		if f.isIdle() {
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
			for next := s.nextScheduled(); next != nil; next = s.nextScheduled() {
				s.run(next)
			}
		})
	}
}

// nextScheduled claims the feed whose turn it is. If there is none, its caller stops being a scheduler.
func (s *Sessions) nextScheduled() *feed {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.scheduled) > 0 {
		next := s.scheduled[0]
		if next.scheduled, s.scheduled = false, s.scheduled[1:]; !next.running {
			next.running = true
			return next
		}
	}
	s.schedulers--
	return nil
}

// hurry has a round start at once, for a reader: it must not wait for thousands of sessions that nobody is reading.
func (s *Sessions) hurry(f *feed) {
	f.wanted = true
	if !f.running {
		f.running = true
		s.spawn(func() { s.run(f) })
	}
}

// spawn starts work, unless the sessions are closing. The caller holds the lock, which work does not get.
func (s *Sessions) spawn(work func()) {
	if s.ctx.Err() == nil {
		s.feeding.Go(work)
	}
}

// run feeds a session in rounds, until none is wanted. Its caller has marked the feed as running.
func (s *Sessions) run(f *feed) {
	for next, wanted := s.beginRound(f); wanted; next, wanted = s.beginRound(f) {
		reached, err := next.play(s.ctx)
		s.endRound(next, reached, err)
		if err != nil && s.ctx.Err() == nil {
			s.config.Logger.Warn("could not update an index", "session", f.session, "error", err)
			select { // a failing session must not spin
			case <-time.After(failurePause):
			case <-s.ctx.Done():
			}
		}
	}
}

// beginRound takes the feed's queue. If no round is wanted, it marks the feed as no longer running.
func (s *Sessions) beginRound(f *feed) (_ *round, wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.running = f.wanted && s.ctx.Err() == nil; !f.running {
		return nil, false
	}
	next := &round{Sessions: s, feed: f, from: f.from}
	next.batch = s.takeQueue(f)
	next.through, f.wanted = f.from, false
	return next, true
}

func (s *Sessions) endRound(r *round, reached uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := r.feed
	if err == nil && f.from == r.through {
		f.from = min(f.from, reached) // nothing lies between the two, so no reader need look there again
	}
	f.failure, f.failedAt = err, time.Now()
	f.readers.wakeAll(err)
}
