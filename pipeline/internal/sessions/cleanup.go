package sessions

import (
	"context"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxCleaners bounds the sessions being cleaned up at once.
const maxCleaners = 4

// cleanup is what a session's erasures, and its forgets of everything, have left to do in this worker's folder. Those
// that come while it is being done are done together. The lock of [Sessions] guards it.
type cleanup struct {
	// since is the first of them that has not been done, and through the last.
	since   uint64
	through journal.Position
	erases  bool
	waiters waiters
	// failure is set while the cleanup waits to be tried again.
	failure error
}

// noteCleanup is called with the lock held.
func (s *Sessions) noteCleanup(session string, at journal.Position, forget event.Forget) {
	c := s.unclean[session]
	if c == nil {
		c = &cleanup{since: at.Seq}
		s.unclean[session] = c
		s.queueCleanup(session)
	} else if c.failure != nil {
		s.queueCleanup(session)
	}
	c.through = at
	c.erases = c.erases || forget.Erase
}

func (s *Sessions) queueCleanup(session string) {
	s.unclean[session].failure = nil
	s.toClean = append(s.toClean, session)
	if s.cleaners < maxCleaners {
		s.cleaners++
		s.spawn(func() {
			for session, job, found := s.nextCleanup(); found; session, job, found = s.nextCleanup() {
				s.endCleanup(session, job, s.cleanUp(s.ctx, session, job))
			}
		})
	}
}

// nextCleanup returns a copy of the next cleanup. If there is none, its caller stops being a cleaner.
func (s *Sessions) nextCleanup() (session string, job cleanup, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.toClean) == 0 || s.ctx.Err() != nil {
		s.cleaners--
		s.toClean = nil
		return "", cleanup{}, false
	}
	session = s.toClean[0]
	s.toClean = s.toClean[1:]
	return session, *s.unclean[session], true
}

// cleanUp compacts an index that is in use, so that the session's briefs go on. Any other index is dropped.
func (s *Sessions) cleanUp(ctx context.Context, session string, job cleanup) error {
	s.mu.Lock()
	a := s.actors[session]
	inUse := a != nil && a.indexing
	s.mu.Unlock()
	if a != nil {
		a.stateMu.Lock() // once a save that is under way has ended, it saves no state from before the erasure
		a.savedSize.Store(0)
		a.stateMu.Unlock()
	}
	if err := s.removeSaved(session); err != nil || inUse && a.compact(ctx, job) {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.drop(session)
}

// drop removes all that is stored of a session.
func (s *Sessions) drop(session string) error {
	if err := s.removeSaved(session); err != nil || !s.config.Store.Holds(session) {
		return err
	}
	return s.config.Store.Drop(session)
}

func (a *actor) compact(ctx context.Context, job cleanup) (done bool) {
	reader, err := a.Read(ctx, a.id, job.through)
	if err != nil {
		return false
	}
	defer reader.Release()
	a.mu.Lock()
	mustRebuild := a.reindexAt >= job.since
	a.mu.Unlock()
	if mustRebuild || !job.erases {
		return !mustRebuild
	}
	err = reader.Compact(ctx)
	if err != nil && ctx.Err() == nil {
		a.config.Logger.Warn("could not compact an index after an erasure, so it will be rebuilt", "session", a.id, "error", err)
	}
	return err == nil
}

func (s *Sessions) endCleanup(session string, job cleanup, err error) {
	if s.ctx.Err() != nil {
		return // the next start does it
	}
	if err != nil {
		s.config.Logger.Error("could not remove a forgotten session's index", "session", session, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.unclean[session]; {
	case err != nil:
		c.failure = err
		c.waiters.wakeAll(err)
	case c.through.Seq == job.through.Seq:
		delete(s.unclean, session)
		c.waiters.wakeAll(nil)
	default:
		c.since = job.through.Seq + 1
		c.waiters.wake(job.through.Seq)
		s.queueCleanup(session)
	}
}

// AwaitErased returns once this worker's index holds no byte of what an erasure names, or says why it still does.
// The follower must have passed the erasure.
func (s *Sessions) AwaitErased(ctx context.Context, session string, seq uint64) error {
	s.mu.Lock()
	c := s.unclean[session]
	if c == nil || c.since > seq {
		s.mu.Unlock()
		return nil
	}
	if c.failure != nil {
		s.queueCleanup(session)
	}
	done := c.waiters.add(seq)
	s.mu.Unlock()
	return s.await(ctx, &c.waiters, done, nil)
}
