package waiting

import (
	"context"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const (
	// maxAdvancing bounds the graphs being worked on. A starting worker reads those that nothing has stirred a few at a time.
	maxAdvancing  = 16
	maxBackground = 2
	// maxInbox bounds the inputs queued for a graph. Past it, the graph is read from the stream again.
	maxInbox = 1 << 16
	// linger keeps a graph after its last wait, since the next often follows soon.
	linger = 5 * time.Minute
	// failurePause is how long a graph that could not be read is left alone.
	failurePause = time.Second
)

// session is a session that has waiting tasks, or lately had. The room's lock guards all but its graph.
type session struct {
	id    string
	tasks int
	// owned says that it is of this worker's shard. The rest is unused otherwise.
	owned bool

	// graph belongs to the goroutine whose turn it is. It has the inputs up to through, and inbox those since, unless stale.
	graph   *graph
	through uint64
	inbox   []step
	stale   bool
	turn    turn
	// timer sets due when a limit passes, and removes the session at retiresAt.
	timer     *time.Timer
	due       bool
	retiresAt time.Time

	// outbox holds the releases that are this worker's to answer, and sending counts those under way.
	outbox   []*release
	sending  int
	hasPlace bool
}

type turn uint8

const (
	idle turn = iota
	queued
	urgent
	running
	// runAgain is running, with more that came meanwhile.
	runAgain
)

// advancing is the sessions whose graphs have work to do. A session may also be listed where its turn no longer says so.
type advancing struct {
	taking                 context.Context
	foreground, background []*session
	advancers              int
}

func (r *Room) enqueue(s *session, next step) {
	if s.stale = s.stale || len(s.inbox) == maxInbox; s.stale {
		s.inbox = nil
	} else {
		s.inbox = append(s.inbox, next)
	}
	r.schedule(s)
}

func (r *Room) schedule(s *session) {
	switch s.turn {
	case idle, queued:
		s.turn, r.foreground = urgent, append(r.foreground, s)
		r.startAdvancing()
	case running:
		s.turn = runAgain
	case urgent, runAgain:
	}
}

func (r *Room) startAdvancing() {
	for r.working != nil && r.advancers < maxAdvancing {
		var s *session
		switch {
		case len(r.foreground) > 0:
			s = pop(&r.foreground)
		case len(r.background) > 0 && r.advancers < maxBackground:
			s = pop(&r.background)
		default:
			return
		}
		if s.turn == queued || s.turn == urgent {
			s.turn = running
			r.advancers++
			r.running.Go(func() { r.takeTurn(r.taking, s) })
		}
	}
}

func pop[T any](queue *[]*T) *T {
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first
}

func (r *Room) takeTurn(ctx context.Context, s *session) {
	err := fault.Catch(func() error { return r.advance(ctx, s) })
	if err != nil && ctx.Err() == nil {
		r.Logger.Warn("the waiting tasks of a session will be read again", "session", s.id, fault.Attr(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	again := s.turn == runAgain
	s.turn = idle
	r.advancers--
	switch {
	case err != nil:
		s.stale, s.inbox, s.graph = true, nil, nil
		r.wakeIn(s, failurePause)
	case again:
		r.schedule(s)
	case s.tasks == 0:
		r.wakeIn(s, time.Until(s.retiresAt))
	case len(s.graph.deadlines) > 0:
		r.wakeIn(s, s.graph.deadlines[0].deadline.Sub(r.Journal.Now()))
	}
	r.startAdvancing()
}

// advance brings a session's graph level with the follower, and ends the waits whose limit has passed.
func (r *Room) advance(ctx context.Context, s *session) error {
	r.mu.Lock()
	due := s.due
	s.due = false
	r.mu.Unlock()
	var now time.Time
	if due { // a result that was stored in time must count, even if the follower has not come to it
		now = r.Journal.Now()
		if _, err := r.reachNewest(ctx, s.id); err != nil {
			return err
		}
	}

	r.mu.Lock()
	steps, stale, through := s.inbox, s.stale, r.observed
	s.inbox, s.stale = nil, false
	r.mu.Unlock()
	apply := func(next step) { s.graph.apply(next, r.isOverLimit(next)) }
	if stale {
		s.graph = newGraph(func(w *wait, cause Cause, by journal.Position) { r.ended(s, w, cause, by) })
		if err := r.replay(ctx, s.id, through, apply); err != nil {
			return err
		}
	}
	for _, next := range steps {
		apply(next)
	}
	s.graph.expire(now)

	r.mu.Lock()
	defer r.mu.Unlock()
	s.through = through.Seq
	return nil
}

// reachNewest waits until the follower has passed all that a session has by now.
func (r *Room) reachNewest(ctx context.Context, id string) (journal.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	newest, err := r.Sessions.Newest(ctx, id)
	if err != nil {
		return newest, err
	}
	return newest, r.Sessions.Reach(ctx, newest)
}

func (r *Room) replay(ctx context.Context, id string, through journal.Position, apply func(step)) error {
	if err := r.Sessions.Reach(ctx, through); err != nil {
		return err
	}
	return r.Sessions.ReplayTasks(ctx, id, through.Seq, func(record journal.Record) error {
		if next, usable := r.stepOf(record); usable {
			apply(next)
		}
		return nil
	})
}

func (r *Room) isOverLimit(s step) bool {
	if _, waits := s.waitingTask(); !waits {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tasks[s.at.Seq].overLimit
}

// retire lets go of a session in which nothing waits any more.
func (r *Room) retire(s *session) {
	if s.turn == idle && s.graph == nil {
		delete(r.sessions, s.id)
		return
	}
	s.retiresAt = time.Now().Add(linger)
	r.wakeIn(s, linger)
}

func (r *Room) wakeIn(s *session, delay time.Duration) {
	switch {
	case r.working == nil:
	case s.timer != nil:
		s.timer.Reset(delay)
	default:
		s.timer = time.AfterFunc(delay, func() { r.wake(s) })
	}
}

func (r *Room) wake(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.sessions[s.id] != s:
	case s.tasks == 0 && s.turn == idle:
		delete(r.sessions, s.id)
	default:
		s.due = true
		r.schedule(s)
	}
}
