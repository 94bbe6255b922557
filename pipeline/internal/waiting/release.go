package waiting

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
)

const (
	tick = 500 * time.Millisecond
	// stepPatience bounds a step that waits for the follower, which never passes an input that was removed before it came.
	stepPatience = 10 * time.Second
)

// Config holds what a [Tracker] needs.
type Config struct {
	Journal *journal.Journal
	// Pending must be the observer of Sessions.
	Pending  *Pending
	Sessions *sessions.Sessions
	// OutputTTL is how long answers are kept, if it is above 0.
	OutputTTL time.Duration
	Logger    *slog.Logger
}

// Tracker keeps the pending tasks in line with the stream's answers and the checkpoint, and releases those that are due.
type Tracker struct {
	*Pending
	config  Config
	journal *journal.Journal
	// started is the follower's position before the first input that it showed. recovered closes once the tasks up to
	// there are known.
	started      journal.Position
	recovered    chan struct{}
	checkpointed sync.Once
	// reading guards progress.
	reading *semaphore.Weighted
	progress
	// recoveredIn has, by session, the recovered tasks whose waits have not been looked up yet. The lock of Pending guards it.
	recoveredIn map[string][]uint64
}

// NewTracker returns a tracker that does its work in [Tracker.Run]. The follower must not have started.
func NewTracker(config Config) *Tracker {
	return &Tracker{
		Pending: config.Pending, config: config, journal: config.Journal,
		started: config.Sessions.Position(), recovered: make(chan struct{}), reading: semaphore.NewWeighted(1),
	}
}

// Run has the pool answer tasks while taking lasts, and returns once the answers that are under way are out.
func (t *Tracker) Run(taking, working context.Context, pool *answer.Pool) {
	logger := t.config.Logger
	if retry.Forever(taking, logger, "find the tasks that wait", func() error { return t.recover(taking) }) != nil {
		return
	}
	close(t.recovered)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		_ = retry.Forever(taking, logger, "read the sessions in which tasks wait", func() error { return t.findEnded(taking) })
	})
	running.Go(func() {
		_ = retry.Forever(taking, logger, "look after the tasks that wait", func() error { return t.tend(taking) })
	})
	for {
		select {
		case <-taking.Done():
			return
		case <-t.hasDue:
		}
		t.mu.Lock()
		due := t.due
		t.due = nil
		t.mu.Unlock()
		for _, task := range due {
			settle, err := t.admit(taking, pool, task)
			if settle == nil {
				t.settled(taking, task, err)
				continue
			}
			running.Go(func() { t.settled(taking, task, settle(working)) })
		}
	}
}

// admit reads a task from the stream, and gets it a place in the pool. It returns nil for one that needs no answer.
func (t *Tracker) admit(ctx context.Context, pool *answer.Pool, due *task) (settle func(context.Context) error, err error) {
	if since := t.journal.Now().Add(-t.goodFor()); due.Time.Before(since) {
		if err := t.refresh(ctx, since); err != nil {
			return nil, err
		}
	}
	// The follower shows an input before it moves on, so its position may not have come to the task yet.
	if err := t.config.Sessions.Reach(ctx, due.Position); err != nil {
		return nil, err
	}
	sees := t.config.Sessions.Position()
	t.mu.Lock()
	unanswered := t.tasks[due.Seq] == due
	d := answer.Delivery{ReleasedAt: sees, HasRival: due.hasRival, UnansweredAt: t.readAt}
	t.mu.Unlock()
	if !unanswered {
		return nil, nil
	}
	record, found, err := t.journal.At(ctx, due.Seq)
	if err != nil || !found { // an adopted stream's limits may have dropped it
		return nil, err
	}
	if !record.Time.Equal(due.Time) {
		return nil, journal.ErrReplaced // another event has its sequence, as the follower is about to find
	}
	d.Event = inbound.Read(t.journal.Namespace, record)
	return pool.Admit(ctx, d)
}

// settled dismisses a task, or has it tried again.
func (t *Tracker) settled(taking context.Context, due *task, err error) {
	if err == nil {
		t.dismiss(due.Seq)
		return
	}
	if taking.Err() == nil && !errors.Is(err, answer.ErrBusy) {
		t.config.Logger.Warn("a task whose wait has ended will be tried again", "session", due.session, "seq", due.Seq, "error", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leave(due, 0)
}

// tend steps in for other workers, and keeps the answers and the checkpoint fresh.
func (t *Tracker) tend(ctx context.Context) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := errors.Join(t.stepIn(ctx), t.keepCheckpoint(ctx)); err != nil {
			return err
		}
	}
}

func (t *Tracker) stepIn(ctx context.Context) (err error) {
	overdue := t.takeOverdue()
	t.mu.Lock()
	// Near a limit, the answers that other workers gave must soon make room.
	eager := len(overdue) > 0 || t.admitted > t.Capacity*3/4 || t.dependencies > MaxDependencies*3/4
	waiting := len(t.tasks) > 0
	t.mu.Unlock()
	switch {
	case eager:
		err = t.refresh(ctx, t.journal.Now())
	case waiting:
		err = t.refresh(ctx, t.journal.Now().Add(-t.goodFor()/2))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.makeDue(overdue...)
	return err
}

// Accept comes before a task that waits is acknowledged.
func (t *Tracker) Accept(ctx context.Context, seq uint64) error {
	t.ensureCheckpoint(ctx)
	t.Took(seq)
	return ctx.Err()
}

// Counts returns how many tasks wait in each session that has any, in every shard. It fails if that cannot be known now.
func (t *Tracker) Counts(ctx context.Context) (map[string]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, stepPatience/4)
	defer cancel()
	if err := t.refresh(ctx, t.journal.Now()); err != nil {
		return nil, err
	}
	return t.KnownCounts(), nil
}

var errNotYet = errors.New("tasks whose waits have ended have no answer yet")

// Flush waits until the waits that ended up to a forget have their answers. Those quote the task and may quote what is
// forgotten, so they must be in the stream before it is searched for what to erase.
func (t *Tracker) Flush(ctx context.Context, forget *inbound.Event) error {
	if err := t.awaitRecovery(ctx); err != nil {
		return err
	}
	if err := t.config.Sessions.Reach(ctx, forget.Position); err != nil {
		return err
	}
	if err := t.checkSession(ctx, forget.Session, forget.Position); err != nil {
		return err
	}
	var awaited []uint64
	t.mu.Lock()
	for seq, ended := range t.ended {
		if ended.session == forget.Session || strings.HasPrefix(forget.Session, subject.ScopePrefix) {
			awaited = append(awaited, seq)
		}
	}
	t.mu.Unlock()
	return retry.For(ctx, stepPatience, func() error {
		if slices.ContainsFunc(awaited, t.Has) {
			return errNotYet
		}
		return nil
	})
}

// checkSession has a session's state applied up to a position, if tasks wait there. A saved state does not report again
// the waits that had ended in it, so those of the recovered tasks are looked up.
func (t *Tracker) checkSession(ctx context.Context, id string, at journal.Position) error {
	t.mu.Lock()
	waiting := t.inSession[id] > 0
	t.mu.Unlock()
	if !waiting {
		return nil
	}
	return t.config.Sessions.ReadState(ctx, id, at, func(state *session.State) {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, seq := range t.recoveredIn[id] {
			if wait, _ := state.Wait(seq); wait.HasEnded() && t.tasks[seq] != nil {
				t.end(t.tasks[seq], 0)
			}
		}
		delete(t.recoveredIn, id)
	})
}
