package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxDeliveries keeps a task that brings its agent down from going round the fleet for ever.
const maxDeliveries = 10

var errStopping = errors.New("the agent is stopping")

// Job is one delivery of a task. Its Attempt is at least 1, and its brief has a prompt.
// Its methods are for the executor's own goroutine.
type Job struct {
	event.Ready
	// Delivery is 1, or more if the task was handed out before.
	Delivery    int
	Traceparent string
	// Origin says where a subtask came from. It is zero for any other task.
	Origin Origin
	Client *client.Client
	Logger *slog.Logger
	// Files holds the paths that the task has changed, as far as its executor knows. They go into the result.
	Files []string
	// Supersedes names what the result overrules, if the task succeeds.
	Supersedes []event.Key

	runner *runner
	// held is the runner's slots or its waiting list, whichever counts this job.
	held      chan struct{}
	delegated map[string]int
}

func (r *runner) newJob(delivery *client.Delivery) *Job {
	job := &Job{
		Ready: delivery.Ready, Delivery: delivery.Count, Traceparent: delivery.Traceparent, Origin: originOf(delivery.Ready.Task),
		Client: r.Client, runner: r, held: r.slots, delegated: map[string]int{},
	}
	job.Attempt = max(job.Attempt, 1)
	job.Logger = r.Logger.With("session", job.SessionID, "task", job.ID, "attempt", job.Attempt)
	return job
}

func (j *Job) release() { <-j.held }

// Publish stores an event in the job's session and trace. The name makes a repeat safe, also by another agent.
func (j *Job) Publish(ctx context.Context, name string, input event.Input) error {
	key := fmt.Sprintf("agent %d %s %s", j.Brief.Seq, j.ID, name)
	_, err := j.Client.Publish(ctx, j.SessionID, input, client.WithKey(key), client.WithTraceparent(j.Traceparent))
	return err
}

// complete brings a task to a stored result, and a failed one to its next attempt. An error hands the task back.
func (r *runner) complete(ctx context.Context, job *Job) error {
	if job.warning(event.WarningWaitCancelled) != "" {
		job.Logger.Info("the task was cancelled while it waited")
		return nil
	}
	earlier, err := job.storedResult(ctx)
	if err != nil {
		return err
	}
	if earlier != nil {
		job.Logger.Info("the task has a result already", "status", earlier.Status)
		// An agent may have died between storing its failure and publishing the next attempt.
		if job.Delivery > 1 && earlier.Status == statusFailure && earlier.Attempt == job.Attempt {
			return r.tryAgain(ctx, job)
		}
		return nil
	}

	if reason := job.reasonToSkip(); reason != "" {
		return job.skip(ctx, reason)
	}

	job.Logger.Info("task started", "delivery", job.Delivery)
	started := time.Now()
	output, failure := r.execute(ctx, job)
	if failure != nil && r.isStopping() {
		return errStopping // a supervisor's signal may have reached the command too, so this is not the task's failure
	}
	if err := job.storeResult(ctx, output, failure); err != nil {
		return err
	}
	took := time.Since(started).Round(time.Millisecond).String()
	if failure == nil {
		job.Logger.Info("task succeeded", "took", took)
		return nil
	}
	job.Logger.Warn("task failed", "took", took, "error", firstLine(failure.Error()))
	return r.tryAgain(ctx, job)
}

func (r *runner) execute(ctx context.Context, job *Job) (output string, err error) {
	if job.Delivery > maxDeliveries {
		return "", fmt.Errorf("%d agents took the task and left no result: see whether it crashes them", maxDeliveries)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("timed out after %s (--timeout)", r.Timeout))
	defer cancel()
	err = fault.Catch(func() (err error) {
		job.completeBrief(ctx)
		output, err = r.Execute(ctx, job)
		return err
	})
	if fault.IsPanic(err) {
		job.Logger.Error("the task panicked", fault.Attr(err))
		err = fmt.Errorf("the agent has a bug: %w", err)
	}
	return output, err
}

func (r *runner) isStopping() bool {
	select {
	case <-r.stopping:
		return true
	default:
		return false
	}
}

// isLastAttempt reports whether a failure would be final. A subtask's failure is for its parent to act on.
func (j *Job) isLastAttempt() bool { return j.Attempt >= j.runner.MaxAttempts || j.Origin.Depth > 0 }

// tryAgain publishes a failed task's next attempt.
func (r *runner) tryAgain(ctx context.Context, job *Job) error {
	if job.isLastAttempt() {
		return nil
	}
	next := job.Task
	next.Attempt++
	return job.insist(ctx, "publish the next attempt", func() error { return job.Publish(ctx, "next attempt", next) })
}
