package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// waiting measures a worker in which many tasks wait, turn about with one in which none does.
func (b *bench) waiting(ctx context.Context) error {
	plain, err := b.drive(ctx, []string{b.worker}, "interval", "")
	if err != nil {
		return err
	}
	defer plain.close()
	holding, err := b.drive(ctx, []string{b.worker}, "interval", "")
	if err != nil {
		return err
	}
	defer holding.close()
	quiet := b.corpus.pairs("quiet", 1, b.sized(500))
	for _, d := range []*driver{plain, holding} {
		if _, err := d.latency(quiet); err != nil { // fills the session, so that it stays the same size from here on
			return err
		}
	}

	// Graphs of 100 tasks, each of which waits for the two before it.
	const graphSize = 100
	count := b.sized(100_000)
	events := make([]outgoing, count)
	for n := range events {
		task := waitingTask(pair{ID: fmt.Sprint("step-", n), Title: b.corpus[n%len(b.corpus)].Title, Text: "."}, fmt.Sprint("step-", n-1), fmt.Sprint("step-", n-2))
		events[n] = encode(fmt.Sprint("task.created.graph", n/graphSize), task)
	}
	if err := errors.Join(holding.publish(events...), holding.awaitWaiting(ctx, count)); err != nil {
		return err
	}
	var without, with latency
	for i := range 4 * len(quiet) {
		first, err1 := plain.roundTrip(quiet[i%len(quiet)])
		second, err2 := holding.roundTrip(quiet[i%len(quiet)])
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		without, with = append(without, first), append(with, second)
	}
	b.compare("a task, with none waiting", without, without)
	b.compare(fmt.Sprintf("a task, beside %d", count), with, without)
	return errors.Join(b.releases(holding, quiet), b.fanOut(ctx, holding, count))
}

func (b *bench) compare(what string, waits, base latency) {
	p50, p99 := waits.milliseconds(50), waits.milliseconds(99)
	b.report(what, "p50 %.2f ms (%.2fx), p99 %.2f ms (%.2fx)", p50, p50/base.milliseconds(50), p99, p99/base.milliseconds(99))
}

func waitingTask(p pair, dependsOn ...string) event.Task {
	task := p.task()
	task.DependsOn, task.WaitForDependencies.Enabled = dependsOn, true
	return task
}

// releases times a chain: from each result to the ready event that it frees, and the same task without waiting.
func (b *bench) releases(d *driver, work []pair) error {
	var ordinary, released latency
	for i, p := range work {
		previous := fmt.Sprint("link-", i)
		p.ID = fmt.Sprint("link-", i+1)
		task := waitingTask(p, previous)
		created, result := "task.created."+p.Session, encode("task.result."+p.Session, event.Result{TaskID: previous, Output: "done"})
		if err := d.publish(encode(created, task)); err != nil {
			return err
		}
		task.WaitForDependencies = event.Wait{}
		for _, each := range []struct {
			waits *latency
			event outgoing
		}{{&released, result}, {&ordinary, encode(created, task)}} {
			time.Sleep(5 * time.Millisecond) // so that neither pays for what came before it
			started := time.Now()
			if err := errors.Join(d.publish(each.event), d.awaitReadies(1)); err != nil {
				return err
			}
			*each.waits = append(*each.waits, time.Since(started))
		}
	}
	b.compare("task to brief", ordinary, ordinary)
	b.compare("result to released brief", released, ordinary)
	return nil
}

// fanOut frees many tasks with one result.
func (b *bench) fanOut(ctx context.Context, d *driver, others int) error {
	var events []outgoing
	for _, p := range b.corpus.pairs("fan", 1, b.sized(1000)) {
		events = append(events, encode("task.created.quiet0", waitingTask(p, "gate")))
	}
	if err := errors.Join(d.publish(events...), d.awaitWaiting(ctx, others+len(events))); err != nil {
		return err
	}
	started := time.Now()
	err := errors.Join(d.publish(encode("task.result.quiet0", event.Result{TaskID: "gate"})), d.awaitReadies(len(events)))
	b.report("one result", "freed %d tasks in %.2f s", len(events), time.Since(started).Seconds())
	return err
}

// awaitWaiting returns once that many tasks wait, and the worker has nothing else to do.
func (d *driver) awaitWaiting(ctx context.Context, count int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		var status event.Status
		reply, err := d.conn.RequestWithContext(ctx, "brief.status", nil)
		if err == nil {
			err = json.Unmarshal(reply.Data, &status)
		}
		if err != nil || status.Backlog == 0 && status.Waiting == uint64(count) {
			return err
		}
	}
}
