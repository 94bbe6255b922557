package sessions

import (
	"context"
	"time"
)

const (
	tidyInterval = 5 * time.Second
	// actorLifetime is how long an unused session stays in memory.
	actorLifetime = 10 * time.Minute
	// maxEventsInMemory bounds the states that are kept, by their weights. An actor counts as eventsPerActor more.
	maxEventsInMemory = 1_000_000
	eventsPerActor    = 10
	// A state is saved when it has grown by this many events, and by a quarter. That bounds what a crash costs.
	unsavedEvents = 1000
)

// tidyUntilDone keeps the worker's memory to the sessions that are in use, and its files current.
func (s *Sessions) tidyUntilDone(ctx context.Context) {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.config.Inputs.Age()
		s.retryCleanups()
		s.tidyActors(ctx)
		s.writeMark()
		if err := s.dropRemovedBare(ctx); err != nil {
			s.config.Logger.Debug("could not check which bare events are left", "error", err)
		}
	}
}

func (s *Sessions) retryCleanups() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, c := range s.unclean {
		if c.failure != nil {
			s.queueCleanup(id)
		}
	}
}

func (s *Sessions) tidyActors(ctx context.Context) {
	var grown, unused []*actor
	s.mu.Lock()
	lifetime := s.lifetime()
	for _, a := range s.actors {
		size, saved := a.size.Load(), a.savedSize.Load()
		switch {
		case a.emptied || time.Since(a.usedAt) > lifetime:
			unused = append(unused, a)
		case size-saved >= max(unsavedEvents, saved/4):
			grown = append(grown, a)
		}
	}
	s.mu.Unlock()
	for _, a := range grown {
		a.save()
	}
	for _, a := range unused {
		if ctx.Err() == nil {
			a.whileIdle(a.retire)
		}
	}
}

// lifetime returns how long a session may have been unused, so that the others fit the bound. The caller holds the lock.
func (s *Sessions) lifetime() time.Duration {
	lifetime := actorLifetime
	for ; lifetime > time.Second; lifetime /= 2 {
		var events int64
		usedSince := time.Now().Add(-lifetime)
		for _, a := range s.actors {
			if a.usedAt.After(usedSince) {
				events += min(a.weight.Load(), maxEventsInMemory/4) + eventsPerActor // a huge one must not drive all others out
			}
		}
		if events <= maxEventsInMemory {
			break
		}
	}
	return lifetime
}

// retire frees an actor's state. The actor itself stays if it has a wait's limit to keep, or an event to skip.
func (a *actor) retire() {
	a.save()
	a.stateMu.Lock()
	a.unload()
	a.stateMu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.wanted && a.deadline.IsZero() && a.skipped == nil && a.unclean[a.id] == nil {
		delete(a.actors, a.id)
	}
}

// whileIdle does work in place of a turn, unless the actor has turns to take.
func (a *actor) whileIdle(work func()) {
	a.mu.Lock()
	if a.running || a.wanted {
		a.mu.Unlock()
		return
	}
	a.running = true
	a.mu.Unlock()
	work()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pause()
}
