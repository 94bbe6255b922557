package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/graphfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// A run rests between two looks, so that following a large and busy graph takes little of a worker's time.
const (
	restRatio   = 20
	longestRest = 2 * time.Second
)

// graphRun follows a file's tasks until each has ended. Events tell it which tasks to look at, and a worker says how those stand.
type graphRun struct {
	*app
	client *client.Client
	tasks  map[string]*runTask
	order  []*runTask
	ended  int
	// unclaimed holds the queues of which it has said that no agent takes their tasks, and passedOver those that do not owe some.
	unclaimed, passedOver map[string]bool
}

// runTask is a task of the file, and how it stood when it was last looked at.
type runTask struct {
	*taskState
	asked event.Task
	place int
	// since is when it was found in that state.
	since time.Time
}

// progress is printed at each change. A cancelled task has the state failed, and Cancelled set.
type progress struct {
	ID        string `json:"id"`
	State     string `json:"state"`
	Attempt   int    `json:"attempt"`
	Agent     string `json:"agent,omitempty"`
	Cancelled bool   `json:"cancelled,omitempty"`
	Error     string `json:"error,omitempty"`
}

func (a *app) newRun(tasks []graphfile.Task, known graph) *graphRun {
	r := &graphRun{app: a, tasks: map[string]*runTask{}, unclaimed: map[string]bool{}, passedOver: map[string]bool{}}
	for place, task := range tasks {
		followed := &runTask{taskState: known.task(task.ID), asked: task.Task, place: place}
		r.tasks[task.ID] = followed
		r.order = append(r.order, followed)
	}
	return r
}

// start publishes the entries, and follows the session from a sequence on.
func (r *graphRun) start(ctx context.Context, entries []entry, after uint64) (err error) {
	if r.client, err = r.connect(); err != nil {
		return err
	}
	if _, err := r.sendBatch(ctx, entries, func(int) string { return "run the graph again to send the rest" }); err != nil {
		return err
	}
	for _, e := range entries {
		r.tasks[e.Input.(event.Task).ID].State = event.StateWaiting
	}
	var unfinished []string
	for _, task := range r.order {
		if !isEnd(task.State) {
			task.State = event.StateWaiting // so that the first look prints any other state
			unfinished = append(unfinished, task.ID)
		}
	}
	r.ended = len(r.order) - len(unfinished)
	if len(unfinished) > 0 {
		r.note("published %d of %s; waiting for agents to finish %d", len(entries), count(len(r.order), "task"), len(unfinished))
		err := r.follow(ctx, unfinished, after)
		if ctx.Err() != nil {
			return fmt.Errorf("%w; the graph goes on, and running it again follows it", context.Cause(ctx))
		}
		if err != nil {
			return err
		}
	}
	return r.conclude()
}

func (r *graphRun) follow(ctx context.Context, unfinished []string, after uint64) error {
	watch := watchTasks(ctx, r.client, r.session, slices.Collect(maps.Keys(r.tasks)), after)
	defer watch.stop()
	for _, id := range unfinished {
		watch.add(id, news{})
	}
	pause := claimPatience
	checks := time.NewTimer(pause)
	defer checks.Stop()
	changed := watch.changed
	var rested <-chan time.Time
	for r.ended < len(r.order) {
		select {
		case err := <-watch.failed:
			return err
		case <-checks.C:
			r.noteUnclaimed(ctx)
			pause = min(2*pause, time.Minute)
			checks.Reset(pause)
		case <-rested:
			changed = watch.changed
		case <-changed:
			started := time.Now()
			if err := r.refresh(ctx, watch.take()); err != nil {
				return err
			}
			changed = nil
			rested = time.After(min(restRatio*time.Since(started), longestRest))
		}
	}
	return nil
}

// refresh looks at the tasks that events have named.
func (r *graphRun) refresh(ctx context.Context, named map[string]news) error {
	if len(named) == 0 {
		return nil
	}
	ids := slices.SortedFunc(maps.Keys(named), func(a, b string) int { return r.tasks[a].place - r.tasks[b].place })
	states, err := r.readPatiently(ctx, ids)
	if err != nil {
		return err
	}
	for _, now := range states {
		if remark := named[now.ID].remark; remark != "" {
			r.note("%s", remark)
		}
		if err := r.move(r.tasks[now.ID], now); err != nil {
			return err
		}
		// A worker ends a rejected task only in a queue that exists. Elsewhere, its dependents would wait to their limits.
		if rejection := named[now.ID].rejection; now.State == event.StateRejected && rejection.Seq == now.Seq {
			failure := event.Result{TaskID: now.ID, Attempt: now.Attempt, Status: event.StateRejected, Error: rejection.Message}
			if _, err := r.client.Publish(ctx, r.session, failure, client.WithKey(fmt.Sprint("run rejected ", now.Seq))); err != nil {
				return err
			}
		}
	}
	return nil
}

// readPatiently outlasts an outage of the workers or the server, as the graph does.
func (r *graphRun) readPatiently(ctx context.Context, ids []string) ([]*taskState, error) {
	for tries := 0; ; tries++ {
		g, err := r.readGraph(ctx, ids...)
		states := make([]*taskState, len(ids))
		for i, id := range ids {
			states[i] = g.task(id)
		}
		if err == nil {
			err = r.readEvents(ctx, states)
		}
		if err == nil || ctx.Err() != nil || r.conn.IsClosed() {
			return states, err
		}
		if tries == 0 {
			r.note("cannot see how the tasks stand, and will keep trying: %v", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// move takes a task's new state, and prints what has changed.
func (r *graphRun) move(task *runTask, now *taskState) error {
	before := task.taskState
	if err := task.checkIsOwn(now); err != nil {
		if isEnd(before.State) {
			return nil // it has ended as the file has it, whatever has become of it since
		}
		return err
	}
	task.taskState = now
	if isEnd(before.State) {
		r.ended--
	}
	if isEnd(now.State) {
		r.ended++
	}
	if now.State == event.StateRunning {
		delete(r.unclaimed, now.Queue)
	}
	// A worker publishes the next attempt at once, so the state may already have passed.
	result, _ := inputOf[event.Result](now.result)
	if now.ResultSeq != before.ResultSeq && outcomeOf(result) == event.StateRetrying {
		attempt := cmp.Or(result.Attempt, before.Attempt)
		if err := r.print(progress{ID: now.ID, State: event.StateRetrying, Attempt: attempt, Error: whyFailed(result)}); err != nil {
			return err
		}
	}
	isSame := now.State == before.State && now.Attempt == before.Attempt && now.Agent == before.Agent
	if isSame {
		return nil
	}
	task.since = time.Now()
	report := progress{ID: now.ID, State: now.State, Attempt: now.Attempt, Agent: now.Agent, Cancelled: now.label() == statusCancelled}
	switch {
	case isEnd(now.State):
		report.Error = whyFailed(result)
	case now.State != event.StateReady && now.State != event.StateRunning, now.isBlocked():
		return nil
	}
	return r.print(report)
}

// checkIsOwn fails if the session no longer has the task as the file does.
func (t *runTask) checkIsOwn(now *taskState) error {
	switch {
	case now.State == event.StateUnknown || now.Forgotten || now.hasLostItsResult():
		return fmt.Errorf("the task %q was forgotten before it ended: run the graph again to publish it again", t.ID)
	case now.differsFrom(t.asked):
		return fmt.Errorf("the task %q runs, or has run, in another form than the file's, as it was also published from elsewhere: "+
			"add --changed to run the file's", t.ID)
	}
	return nil
}

func (r *graphRun) print(p progress) error {
	label := p.State
	if p.Cancelled {
		label = statusCancelled
	}
	line := fmt.Sprintf("[%*d/%d] %-9s %s", len(fmt.Sprint(len(r.order))), r.ended, len(r.order), label, cli.Line(withAttempt(p.ID, p.Attempt)))
	if p.Agent != "" {
		line += " on " + cli.Line(p.Agent)
	}
	if p.Error != "" {
		line += ": " + cli.Line(p.Error)
	}
	return r.show(p, line)
}

// conclude prints the outcome, and returns an error unless every task succeeded.
func (r *graphRun) conclude() error {
	byState := map[string][]string{event.StateSucceeded: {}, event.StateFailed: {}, event.StateSkipped: {}}
	byLabel := map[string][]string{}
	for _, task := range r.order {
		byState[task.State] = append(byState[task.State], task.ID)
		byLabel[task.label()] = append(byLabel[task.label()], task.ID)
	}
	succeeded := len(byState[event.StateSucceeded])
	if err := r.show(byState, fmt.Sprintf("%d of %s succeeded.", succeeded, count(len(r.order), "task"))); err != nil || succeeded == len(r.order) {
		return err
	}
	var facts []string
	for _, label := range []string{event.StateFailed, statusCancelled, event.StateSkipped} {
		if ids := byLabel[label]; len(ids) > 0 {
			facts = append(facts, label+": "+someOf(ids))
		}
	}
	return errors.New(strings.Join(facts, "; ") + "; add --retry to run those again")
}
