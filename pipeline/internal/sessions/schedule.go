package sessions

import (
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
)

const (
	// Past either bound an inbox is dropped, and its actor reads the stream instead.
	maxInboxBytes    = 16 << 20
	maxAllInboxBytes = 64 << 20
	// maxSchedulers bounds the turns that nobody is waiting for.
	maxSchedulers = 4
	// failurePause is how long an actor leaves alone what has failed.
	failurePause = 250 * time.Millisecond
)

// actorOf is called with the lock held, as are the methods down to pause.
func (s *Sessions) actorOf(id string) *actor {
	a := s.actors[id]
	if a == nil {
		a = &actor{Sessions: s, id: id, inboxAfter: s.position.Seq}
		s.actors[id] = a
	}
	a.usedAt = time.Now()
	return a
}

// newest is a sequence that the session has no event above, as far as the follower has read.
func (a *actor) newest() uint64 {
	if len(a.inbox) > 0 {
		return a.inbox[len(a.inbox)-1].Seq
	}
	return a.inboxAfter
}

func (a *actor) receive(e *inbound.Event) {
	if a.inboxBytes+e.Bytes() > maxInboxBytes || a.allInboxBytes+e.Bytes() > maxAllInboxBytes {
		a.takeInbox()
		a.inboxAfter = e.Seq
		return
	}
	a.inbox = append(a.inbox, e)
	a.inboxBytes += e.Bytes()
	a.allInboxBytes += e.Bytes()
}

func (a *actor) takeInbox() batch {
	taken := batch{events: a.inbox, through: a.newest()}
	a.allInboxBytes -= a.inboxBytes
	a.inbox, a.inboxBytes = nil, 0
	a.inboxAfter = taken.through
	return taken
}

// hurry has the actor work at once. Whoever waits for it must not wait for thousands of sessions that nobody reads.
func (a *actor) hurry() {
	a.wanted = true
	if !a.running {
		a.running = true
		a.spawn(a.run)
	}
}

// schedule gives the actor a turn in the background, when those before it have had theirs.
func (a *actor) schedule() {
	a.wanted = true
	if a.queued || a.running {
		return
	}
	a.queued = true
	a.scheduled = append(a.scheduled, a)
	if a.schedulers < maxSchedulers {
		a.schedulers++
		a.spawn(a.runScheduled)
	}
}

// pause ends a run. The actor goes on at once if someone waits for it, and otherwise after the others.
func (a *actor) pause() {
	a.running = false
	switch {
	case a.wanted && (a.urgent || len(a.stateReaders)+len(a.indexReaders) > 0):
		a.hurry()
	case a.wanted:
		a.schedule()
	default:
		a.urgent = false
	}
}

func (s *Sessions) runScheduled() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.scheduled) > 0 && s.ctx.Err() == nil {
		a := s.scheduled[0]
		s.scheduled = s.scheduled[1:]
		a.queued = false
		if a.running || !a.wanted {
			continue
		}
		a.running = true
		s.mu.Unlock()
		a.run()
		s.mu.Lock()
	}
	s.schedulers--
}

// run takes one turn. Its caller has marked the actor as running.
func (a *actor) run() {
	a.mu.Lock()
	a.wanted = false
	a.mu.Unlock()
	behind, err := a.takeTurn()
	if err != nil && a.ctx.Err() == nil {
		a.config.Logger.Warn("could not read a session, and will try again", "session", a.id, "error", err)
		select {
		case <-time.After(failurePause):
		case <-a.ctx.Done():
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wanted = a.wanted || behind
	a.pause()
}

func (a *actor) takeTurn() (behind bool, err error) {
	places := a.turns
	if a.farBehind {
		places = a.replays
	}
	if err := places.Acquire(a.ctx, 1); err != nil {
		return false, err
	}
	defer places.Release(1)
	return a.turn(a.ctx)
}
