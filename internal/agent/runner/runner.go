// Package runner takes ready tasks from a shared queue, has an executor run them, and stores their results.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/pipeline/client"
)

// Executor runs one task, and returns its output. An error makes the result a failure, and the output still counts.
// It must return soon after ctx ends.
type Executor func(ctx context.Context, job *Job) (output string, err error)

// Config configures [Run]. Every field is required.
type Config struct {
	Client      *client.Client
	Queue       client.QueueConfig
	Execute     Executor
	Concurrency int
	// Timeout bounds one attempt.
	Timeout     time.Duration
	MaxAttempts int
	Logger      *slog.Logger
}

type runner struct {
	Config
	// stopping is closed when no more tasks are taken.
	stopping <-chan struct{}
	// slots has an entry for each running task, and waiting for each that has left its slot to its subtasks.
	slots, waiting chan struct{}
}

// Run takes tasks until taking ends, and returns when those it holds are finished. When working ends, they are
// stopped and handed back to the queue.
func Run(taking, working context.Context, config Config) error {
	r := &runner{
		Config: config, stopping: taking.Done(),
		slots: make(chan struct{}, config.Concurrency), waiting: make(chan struct{}, maxWaiting),
	}
	err := r.take(taking, working)
	if taking.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (r *runner) take(taking, working context.Context) error {
	queue, err := r.join(taking)
	if err != nil {
		return err
	}
	r.Logger.Info("waiting for tasks", "queue", r.Queue.Name, "concurrency", r.Concurrency)
	var running sync.WaitGroup
	defer running.Wait()
	for {
		select {
		case r.slots <- struct{}{}:
		case <-taking.Done():
			return taking.Err()
		}
		delivery, err := queue.Next(taking)
		if err != nil {
			return fmt.Errorf("take a task: %w", err)
		}
		running.Go(func() { r.handle(working, delivery) })
	}
}

// join waits for the stream, as agents and the first worker are often started together.
func (r *runner) join(ctx context.Context) (queue *client.Queue, err error) {
	err = retry.Forever(ctx, r.Logger, "join the queue", func() error {
		if queue, err = r.Client.Queue(ctx, r.Queue); err != nil && !errors.Is(err, client.ErrNoStream) {
			return retry.Final(err)
		}
		return err
	})
	return queue, err
}

// handle decides between ack and hand-back. A task is acknowledged only when all that follows from it is stored.
func (r *runner) handle(ctx context.Context, delivery *client.Delivery) {
	job := r.newJob(delivery)
	defer job.release()
	stopBeating := r.heartbeat(delivery)
	err := r.complete(ctx, job)
	stopBeating()
	if err != nil {
		job.Logger.Warn("handing the task back", "reason", err)
		_ = delivery.Nak(0) // if it is lost, the task comes back after the ack wait
		return
	}
	const ackPatience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ackPatience)
	defer cancel()
	if err := delivery.Ack(ctx); err != nil {
		job.Logger.Warn("cannot acknowledge the task: its stored result will keep it from running again", "error", err)
	}
}

func (r *runner) heartbeat(delivery *client.Delivery) (stop func()) {
	const slowest = 5 * time.Second // another agent may give the queue a shorter ack wait than ours
	ticker, done := time.NewTicker(min(r.Queue.AckWait/4, slowest)), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = delivery.InProgress() // the next beat makes up for it
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}
