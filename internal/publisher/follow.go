package publisher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var errGraphEnded = errors.New("the graph has ended")

// graphRun follows a graph's tasks until each has ended.
type graphRun struct {
	*app
	client *client.Client
	tasks  map[string]*runTask
	order  []*runTask
	ended  int
}

// runTask is how far a task has come. With --json it is printed at each change.
type runTask struct {
	ID      string `json:"id"`
	State   string `json:"state"`
	Attempt int    `json:"attempt"`
	Error   string `json:"error,omitempty"`
	// seq is that of its publication. What the stream holds before it is about an earlier one.
	seq uint64
}

func (t *runTask) hasEnded() bool {
	return slices.Contains([]string{event.StateSucceeded, event.StateFailed, event.StateSkipped}, t.State)
}

// start publishes the entries, and follows the session from a sequence on.
func (r *graphRun) start(ctx context.Context, entries []entry, after uint64) (err error) {
	if r.client, err = r.connect(); err != nil {
		return err
	}
	receipts, err := r.sendBatch(ctx, entries, func(int) string { return "run the graph again to send the rest" })
	if err != nil {
		return err
	}
	for i, receipt := range receipts {
		r.tasks[entries[i].Input.(event.Task).ID].seq = receipt.Seq
	}
	r.ended = len(r.in(event.StateSucceeded, event.StateFailed, event.StateSkipped))
	if left := len(r.order) - r.ended; left > 0 {
		r.note("published %d of %s; waiting for agents to finish %d", len(entries), count(len(r.order), "task"), left)
		types := []string{subject.Ready, subject.Rejected, subject.Result, subject.Forget}
		err := r.client.Watch(ctx, client.WatchConfig{Session: r.session, Types: types, From: after + 1}, func(e client.Event) error {
			if err := r.take(ctx, e); err != nil || r.ended < len(r.order) {
				return err
			}
			return errGraphEnded
		})
		if ctx.Err() != nil {
			return fmt.Errorf("%w; the graph goes on, and running it again follows it", err)
		}
		if !errors.Is(err, errGraphEnded) {
			return err
		}
	}
	return r.conclude()
}

func (r *graphRun) take(ctx context.Context, e client.Event) error {
	switch e.Type {
	case subject.Ready:
		var ready event.Ready
		_ = json.Unmarshal(e.Data, &ready) // one that no worker wrote names no task of ours
		if task := r.unfinished(ready.ID, ready.Brief.Seq); task != nil && len(ready.Brief.Blocked) == 0 {
			return r.move(task, event.StateReady, ready.Attempt, "")
		}
	case subject.Result:
		result, _ := event.DecodeResult(e.Data)
		if task := r.unfinished(result.TaskID, e.Seq); task != nil && cmp.Or(result.Attempt, task.Attempt) >= task.Attempt {
			return r.move(task, session.OutcomeOf(result).String(), result.Attempt, cmp.Or(result.Error, result.Output))
		}
	case subject.Rejected:
		var rejected event.Rejected
		_ = json.Unmarshal(e.Data, &rejected)
		// No agent will hear of it, so its dependents would wait to their limit.
		if task := r.tasks[rejected.ID]; task != nil && task.seq == rejected.Seq {
			failure := event.Result{TaskID: task.ID, Attempt: task.Attempt, Status: event.StateRejected, Error: rejected.Message}
			_, err := r.client.Publish(ctx, r.session, failure, client.WithKey(fmt.Sprint("run rejected ", rejected.Seq)))
			return err
		}
	case subject.Forget:
		forget, _ := event.DecodeForget(e.Data)
		for _, task := range r.order {
			if r.unfinished(task.ID, e.Seq) != nil && document.Forgets(forget).Names(event.Key{Kind: event.KindTask, ID: task.ID}) {
				return fmt.Errorf("the task %q was forgotten before it ended: run the graph again to publish it again", task.ID)
			}
		}
	}
	return nil
}

// unfinished returns the task that an event is about, unless it has ended or was published after a sequence.
func (r *graphRun) unfinished(id string, seq uint64) *runTask {
	if task := r.tasks[id]; task != nil && !task.hasEnded() && seq >= task.seq {
		return task
	}
	return nil
}

func (r *graphRun) move(task *runTask, state string, attempt int, said string) error {
	const maxErrorBytes = 200
	task.State, task.Attempt, task.Error = state, max(task.Attempt, attempt), ""
	if task.hasEnded() {
		r.ended++
	}
	line := fmt.Sprintf("[%*d/%d] %-9s %s", len(fmt.Sprint(len(r.order))), r.ended, len(r.order), state, cli.Line(task.ID))
	if task.Attempt > 1 {
		line += fmt.Sprintf(" (attempt %d)", task.Attempt)
	}
	if said = strings.TrimSpace(said); said != "" && state != event.StateSucceeded {
		task.Error = clip.Middle(strings.Join(strings.Fields(scrub.Secrets(said)), " "), maxErrorBytes)
		line += ": " + cli.Line(task.Error)
	}
	return r.show(task, line)
}

func (r *graphRun) in(states ...string) []string {
	ids := []string{}
	for _, task := range r.order {
		if slices.Contains(states, task.State) {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

// conclude prints the outcome, and returns an error unless every task succeeded.
func (r *graphRun) conclude() error {
	succeeded, failed, skipped := r.in(event.StateSucceeded), r.in(event.StateFailed), r.in(event.StateSkipped)
	outcome := map[string][]string{event.StateSucceeded: succeeded, event.StateFailed: failed, event.StateSkipped: skipped}
	if err := r.show(outcome, fmt.Sprintf("%d of %s succeeded.", len(succeeded), count(len(r.order), "task"))); err != nil || len(succeeded) == len(r.order) {
		return err
	}
	var facts []string
	for _, state := range []string{event.StateFailed, event.StateSkipped} {
		if ids := outcome[state]; len(ids) > 0 {
			facts = append(facts, state+": "+someOf(ids))
		}
	}
	return fmt.Errorf("%s; add --retry to run those again", strings.Join(facts, "; "))
}
