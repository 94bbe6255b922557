package publisher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// awaitBrief publishes a task and waits for its brief. It names the dependencies that hold the task back: soon, and again
// if time runs out.
func (a *app) awaitBrief(ctx context.Context, task event.Task, key string) (event.Ready, error) {
	const quietFor = time.Second
	c, err := a.connectToSession()
	if err != nil {
		return event.Ready{}, err
	}
	waiting, stop := context.WithTimeout(ctx, a.timeout)
	var noting sync.WaitGroup
	if task.Waits() && a.timeout > 2*quietFor {
		noting.Go(func() {
			select {
			case <-waiting.Done():
			case <-time.After(quietFor):
				if wait := a.describeWait(waiting, task); wait != "" {
					a.note("%s", wait)
				}
			}
		})
	}
	ready, err := c.Brief(waiting, a.session, task, publishOptions(key)...)
	stop()
	noting.Wait()
	if !task.Waits() || !errors.Is(err, context.DeadlineExceeded) {
		return ready, err
	}
	if wait := a.describeWait(ctx, task); wait != "" {
		err = cli.WithExit(cli.ExitUnavailable, fmt.Errorf("%s; it is stored and goes on waiting, but --timeout has passed", wait))
	}
	return ready, err
}

// describeWait returns "" if the task does not wait, or no worker says so.
func (a *app) describeWait(ctx context.Context, task event.Task) string {
	g, err := a.readGraph(ctx, append([]string{task.ID}, task.DependsOn...)...)
	waitsFor := g.task(task.ID).WaitsFor
	if err != nil || len(waitsFor) == 0 {
		return ""
	}
	dependencies := make([]string, len(waitsFor))
	for i, id := range waitsFor {
		dependencies[i] = fmt.Sprintf("%s (%s)", id, describeUnfinished(g.task(id).GraphTask))
	}
	return fmt.Sprintf("%s waits for %s", task.ID, someOf(dependencies))
}

func describeUnfinished(task event.GraphTask) string {
	switch {
	case task.State == event.StateUnknown:
		return "not published"
	case task.State == event.StateRunning:
		return "running on " + task.Agent
	case task.State == event.StateWaiting:
		return "waiting for " + someOf(task.WaitsFor)
	case task.State == event.StateReady && task.Queue != "":
		return "ready in the queue " + task.Queue
	}
	return task.State
}
