// Package runner claims tasks, has an executor run them, and stores their results. Leases, retries, skipping and cancelling
// are the worker's.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/agent/limit"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// claimWait is short, since a claim that waits at a worker that dies is only sent again after its time.
	claimWait = 5 * time.Second
	// releasePatience bounds a release. After one that fails, the task comes back when its lease ends.
	releasePatience = 5 * time.Second
)

var (
	errStopping = errors.New("the agent is stopping")
	errPaused   = errors.New("the agent is paused for a usage limit")
)

// Executor runs one task, and returns its output. An error makes the result a failure, and the output still counts.
// A [*limit.Error] releases the task instead, and pauses the agent. It must return soon after ctx ends.
type Executor func(ctx context.Context, job *Job) (output string, err error)

// Config configures [Run]. Every field is required.
type Config struct {
	Client *client.Client
	// Claim says which tasks to take. Its Wait is not used.
	Claim       event.ClaimRequest
	Execute     Executor
	Concurrency int
	// Timeout bounds one attempt.
	Timeout time.Duration
	// ShortestPause follows the first of a row of usage limits, unless that lasts longer.
	ShortestPause time.Duration
	Logger        *slog.Logger
}

type runner struct {
	Config
	// taking ends when no more tasks are claimed.
	taking context.Context
	// slots has an entry for each running task, and waiting for each that has left its slot to its subtasks.
	slots, waiting chan struct{}
	pause          pause
}

// Run claims tasks until taking ends, and returns when those it holds are finished. When working ends, they are
// stopped and released.
func Run(taking, working context.Context, config Config) error {
	config.Claim.Wait = event.Duration(claimWait)
	r := &runner{Config: config, taking: taking, slots: make(chan struct{}, config.Concurrency), waiting: make(chan struct{}, maxWaiting)}
	r.pause.shortest = config.ShortestPause
	r.Logger.Info("waiting for tasks", "name", r.Claim.Agent, "queues", r.Claim.Queues, "concurrency", r.Concurrency)
	var running sync.WaitGroup
	defer running.Wait()
	for {
		claim, err := r.next(taking)
		switch {
		case claim != nil:
			running.Go(func() { r.handle(working, r.newJob(claim)) })
		case taking.Err() != nil:
			return nil
		default:
			return err
		}
	}
}

// next takes a slot, and claims a task for it. It waits for a worker too, as agents and the first one are often started together.
func (r *runner) next(ctx context.Context) (claim *client.Claim, err error) {
	select {
	case r.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for claim == nil && err == nil {
		err = insist(ctx, r.Logger, "claim a task", func() (err error) {
			r.pause.await(ctx)
			claim, err = r.Client.Claim(ctx, r.Claim)
			return err
		})
	}
	return claim, err
}

// handle ends a claim, with a result or a release.
func (r *runner) handle(ctx context.Context, job *Job) {
	defer job.leave()
	err := r.complete(ctx, job)
	if hasEnded(err) {
		job.Logger.Warn("task stopped, and nothing is stored for it", "reason", err)
	} else if err != nil {
		job.release(ctx, err)
	}
}

// complete runs a task and stores its result, or says why it has none.
func (r *runner) complete(ctx context.Context, job *Job) error {
	if r.pause.left() > 0 { // the claim was waiting already when the pause began
		return errPaused
	}
	held, stopHeartbeats := job.claim.Keep(ctx)
	defer stopHeartbeats()
	job.Logger.Info("task started")
	output, failure := r.execute(held, job)

	reached, isLimit := errors.AsType[*limit.Error](failure)
	switch {
	case held.Err() != nil:
		return context.Cause(held)
	case failure != nil && r.taking.Err() != nil: // a supervisor's signal may have reached the command too
		return errStopping
	case isLimit:
		if until, paused := r.pause.begin(job.Brief.Seq, reached.Ends, time.Now()); paused {
			r.Logger.Warn("pausing for a usage limit", "until", until.Format(time.RFC3339))
			return failure
		}
		failure = fmt.Errorf("%w: %w", errTooManyLimits, failure)
	case failure != nil && job.place == r.waiting && r.pause.left() > 0: // the pause kept its subtask from running
		return errPaused
	default:
		r.pause.passed(job.Brief.Seq, time.Now())
	}
	return job.finish(ctx, output, failure)
}

func (r *runner) execute(ctx context.Context, job *Job) (output string, err error) {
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
