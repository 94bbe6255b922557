package catchup

import (
	"context"
	"maps"
	"time"
)

const (
	tidyInterval = 5 * time.Second
	// feedLifetime is how long an unused session is remembered. One that is not costs a few requests when it next stirs.
	feedLifetime = 10 * time.Minute
)

// tidyUntilDone keeps the worker's memory to the sessions that are in use, and its mark current.
func (s *Sessions) tidyUntilDone(ctx context.Context) {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.tidy(ctx)
		}
	}
}

func (s *Sessions) tidy(ctx context.Context) {
	s.mu.Lock()
	for session, c := range s.unclean {
		if c.failure != nil {
			s.queueCleanup(session)
		}
	}
	unusedSince := time.Now().Add(-feedLifetime)
	maps.DeleteFunc(s.feeds, func(session string, f *feed) bool {
		return f.isIdle() && s.unclean[session] == nil && (f.emptied || f.usedAt.Before(unusedSince))
	})
	s.mu.Unlock()
	s.writeMark()
	if err := s.dropRemovedBare(ctx); err != nil {
		s.config.Logger.Debug("could not check which bare events are left", "error", err)
	}
}
