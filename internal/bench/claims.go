package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const agents = 16

// claims has agents take the standard work from a queue, and end each task at once with its result.
func (b *bench) claims(ctx context.Context) error {
	for _, sync := range []string{"always", "interval"} {
		rate, err := b.claimRate(ctx, sync)
		if err != nil {
			return err
		}
		b.report("--sync "+sync, "%6.0f tasks/s published, claimed and ended, by %d agents", rate, agents)
	}
	return nil
}

func (b *bench) claimRate(ctx context.Context, sync string) (float64, error) {
	d, err := b.drive(ctx, []string{b.worker}, sync, "")
	if err != nil {
		return 0, err
	}
	defer d.close()
	worker, err := client.New(d.conn, client.Config{})
	if err != nil {
		return 0, err
	}
	var events []outgoing
	for _, p := range b.standardWork() {
		task := p.task()
		task.Queue = "bench"
		events = append(events, encode("task.created."+p.Session, task))
	}

	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	defer cancel()
	working, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	started := time.Now()
	working.Go(func() error { return d.publish(events...) })
	for agent := range agents {
		working.Go(func() (err error) {
			for err == nil && taken.Add(1) <= int64(len(events)) {
				err = runOne(ctx, worker, fmt.Sprint("agent-", agent))
			}
			return err
		})
	}
	err = working.Wait()
	return float64(len(events)) / time.Since(started).Seconds(), err
}

func runOne(ctx context.Context, worker *client.Client, agent string) error {
	claim, err := worker.Claim(ctx, event.ClaimRequest{Agent: agent, Queues: []string{"bench"}, Wait: event.Duration(event.MaxClaimWait)})
	if err != nil {
		return err
	}
	if claim == nil {
		return fmt.Errorf("%s got no task", agent)
	}
	_, err = claim.Finish(ctx, event.Result{Subject: claim.Task.Subject, Output: claim.Task.Description})
	return err
}
