package waiting

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const (
	// maxSending bounds the releases under way. One session takes a share at most, so that a slow one holds up no other.
	maxSending   = 64
	sessionShare = 16
	// headStart is how long a release is left to the worker that was handed the deciding input.
	headStart = time.Second
)

// Release is a task whose wait has ended.
type Release struct {
	answer.Delivery
	Task  event.Task
	Cause Cause
	// Dependencies lists those that failed if the task is blocked, and otherwise those that had not succeeded.
	Dependencies []string
	// Upstream lists finished tasks that its dependencies depend on, directly or not.
	Upstream []string
	// Ended is when the wait ended, and its brief must see every input up to Sees.
	Ended time.Time
	Sees  journal.Position
	// Refusal, if set, is the task's answer.
	Refusal *event.Error
}

// release is a [Release] whose task has not been read from the stream yet.
type release struct {
	session  *session
	seq      uint64
	deadline time.Time
	cause    Cause
	by       journal.Position
	// hasRival says that another worker may have sent an answer that has not arrived.
	hasRival bool

	dependencies, upstream []string
}

// releasing is the tasks whose waits have ended, until they have their answers.
type releasing struct {
	leaving map[uint64]*release
	// deferred holds those that are left to another worker for now, by the sequence of the deciding input.
	deferred map[uint64]*deferral
	// taken holds the inputs that this worker was handed lately, the newer ones first.
	taken     [2]map[uint64]bool
	rotatedAt time.Time
	// places lists the sessions that may start another release, in turn.
	places  []*session
	sending int
}

type deferral struct {
	releases []*release
	since    time.Time
}

func newReleasing() releasing {
	return releasing{leaving: map[uint64]*release{}, deferred: map[uint64]*deferral{}, taken: [2]map[uint64]bool{{}}}
}

// Took is told of each waiting task, result and forget that this worker is handed, before it is acknowledged.
func (r *Room) Took(ctx context.Context, d answer.Delivery, input event.Input) error {
	if _, isTask := input.(event.Task); isTask {
		if err := r.ensureCheckpoint(ctx); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.Sub(r.rotatedAt) > headStart {
		r.taken, r.rotatedAt = [2]map[uint64]bool{{}, r.taken[0]}, now
	}
	r.taken[0][d.Seq] = true
	if left := r.deferred[d.Seq]; left != nil {
		delete(r.deferred, d.Seq)
		r.send(left.releases...)
	}
	return nil
}

// ended is told of each wait that ends in a session's graph, also of those that were answered long ago.
func (r *Room) ended(s *session, w *wait, cause Cause, by journal.Position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, unanswered := r.tasks[w.seq]; !unanswered || r.leaving[w.seq] != nil {
		return
	}
	rel := &release{session: s, seq: w.seq, deadline: w.deadline, cause: cause, by: by, upstream: upstream(w.dependsOn)}
	if cause == Blocked {
		rel.dependencies = w.where(outcome.blocks)
	} else {
		rel.dependencies = w.where(isUnmet)
	}
	r.leaving[w.seq], rel.hasRival = rel, by.Seq <= r.started.Seq
	// Nobody is handed a limit that passes, nor an input from before this worker started.
	if by.Seq <= r.started.Seq || r.taken[0][by.Seq] || r.taken[1][by.Seq] {
		r.send(rel)
	} else {
		r.leaveForNow(rel)
	}
}

func (r *Room) leaveForNow(rel *release) {
	left := r.deferred[rel.by.Seq]
	if left == nil {
		left = &deferral{since: time.Now()}
		r.deferred[rel.by.Seq] = left
	}
	left.releases = append(left.releases, rel)
}

// stepIn answers what has been left to other workers for long enough. It also keeps the list of answers fresh.
func (r *Room) stepIn(ctx context.Context) error {
	r.mu.Lock()
	var overdue []uint64
	for seq, left := range r.deferred {
		if time.Since(left.since) >= headStart {
			overdue = append(overdue, seq)
		}
	}
	// Near a limit, the answers that other workers gave must soon make room.
	eager := len(overdue) > 0 || r.admitted > r.capacity()*3/4 || r.dependencies > maxDependencies*3/4
	waiting := len(r.tasks) > 0
	r.mu.Unlock()
	since := r.Journal.Now()
	if !eager {
		since = since.Add(-r.goodFor() / 2)
	}
	if waiting {
		if err := r.refresh(ctx, since); err != nil {
			return err
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, seq := range overdue {
		if left := r.deferred[seq]; left != nil {
			delete(r.deferred, seq)
			for _, rel := range left.releases {
				rel.hasRival = true
			}
			slices.Reverse(left.releases) // the other worker may be alive, and busy at the start of a long list
			r.send(left.releases...)
		}
	}
	return nil
}

func (r *Room) send(releases ...*release) {
	for _, rel := range releases {
		rel.session.outbox = append(rel.session.outbox, rel)
		r.offerPlace(rel.session)
	}
	for r.working != nil && r.sending < maxSending && len(r.places) > 0 {
		s := pop(&r.places)
		s.hasPlace = false
		if rel, working := pop(&s.outbox), r.working; r.leaving[rel.seq] == rel {
			s.sending++
			r.sending++
			r.running.Go(func() { r.sent(rel, r.answer(working, rel)) })
		}
		r.offerPlace(s)
	}
}

func (r *Room) offerPlace(s *session) {
	if !s.hasPlace && len(s.outbox) > 0 && s.sending < sessionShare {
		s.hasPlace, r.places = true, append(r.places, s)
	}
}

func (r *Room) sent(rel *release, err error) {
	if err != nil && r.taking.Err() == nil {
		r.Logger.Warn("a task whose wait has ended will be tried again", "session", rel.session.id, "seq", rel.seq, "error", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.dismiss(rel.seq)
	} else {
		r.leaveForNow(rel)
	}
	rel.session.sending--
	r.sending--
	r.offerPlace(rel.session)
	r.send()
}

// answer reads a task from the stream, and has it answered unless it has been.
func (r *Room) answer(ctx context.Context, rel *release) error {
	record, found, err := r.Journal.At(ctx, rel.seq)
	if err != nil || !found { // an adopted stream's limits may have dropped it
		return err
	}
	if since := r.Journal.Now().Add(-r.goodFor()); record.Time.Before(since) {
		if err := r.refresh(ctx, since); err != nil {
			return err
		}
	}
	r.mu.Lock()
	unanswered, readAt, observed := r.leaving[rel.seq] == rel, r.readAt, r.observed
	r.mu.Unlock()
	if !unanswered {
		return nil
	}
	input := r.parse(record)
	stored, _ := r.reduce(record, input)
	if task, waits := stored.waitingTask(); !waits || !deadlineOf(stored.at, task).Equal(rel.deadline) {
		return journal.ErrReplaced // another event has its sequence, as the follower is about to find
	}
	out := Release{
		Delivery: answer.Delivery{Record: record, Session: rel.session.id, UnansweredAt: readAt, HasRival: rel.hasRival},
		Task:     input.(event.Task), Cause: rel.cause, Dependencies: rel.dependencies, Upstream: rel.upstream, Ended: rel.by.Time, Sees: observed,
	}
	if rel.cause == refused {
		out.Refusal = &event.Error{Code: "too_many_waiting", ID: out.Task.ID, Message: fmt.Sprintf(
			"wait_for_dependencies: at most %d tasks, with %d dependencies in all, can wait at once: publish the task again when some have ended",
			r.capacity(), maxDependencies)}
	}
	return r.Answer(ctx, out)
}

var errNotYet = errors.New("tasks whose waits have ended have no answer yet")

// Flush waits until the waits that ended up to a forget have their answers. Those quote the task and may quote what is
// forgotten, so they must be in the stream before it is searched for what to erase.
func (r *Room) Flush(ctx context.Context, forget answer.Delivery) error {
	if err := r.awaitRecovery(ctx); err != nil {
		return err
	}
	if err := r.Sessions.Reach(ctx, forget.Position); err != nil {
		return err
	}
	var awaited []uint64
	listed := false
	return retry.For(ctx, stepPatience, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		s := r.sessions[forget.Session]
		if s != nil && s.tasks > 0 && s.through < forget.Seq && (s.stale || s.turn != idle) {
			return errNotYet
		}
		if !listed {
			for seq, rel := range r.leaving {
				if rel.session == s || strings.HasPrefix(forget.Session, subject.ScopePrefix) {
					awaited = append(awaited, seq)
				}
			}
			listed = true
		}
		if awaited = slices.DeleteFunc(awaited, func(seq uint64) bool { return r.leaving[seq] == nil }); len(awaited) > 0 {
			return errNotYet
		}
		return nil
	})
}
