package publisher

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// reopening reports a task that is published again. Was is the state that it had.
type reopening struct {
	ID      string `json:"id"`
	Attempt int    `json:"attempt"`
	Was     string `json:"was"`
}

func (a *app) retryCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retry [TASK_ID...]",
		Short: "Run failed tasks again, and those that were skipped because of them",
		Long: `Run failed tasks again, and those that were skipped because of them.

Each is published again as it was stored. One that failed gets its next attempt, so its brief
holds the failure. A cancelled task runs again only if it is named.`,
		Example: `  publisher retry -s demo t-3
  publisher retry -s demo --all --dry-run`,
	}
	all := command.Flags().Bool("all", false, "every task that failed or was skipped, but no cancelled one")
	dryRun := command.Flags().Bool("dry-run", false, "list what would run again, but send nothing")

	command.RunE = action(func(ctx context.Context, ids []string) error {
		if *all == (len(ids) > 0) {
			return cli.Usagef("name the tasks, or give --all: publisher failed lists them")
		}
		reopened := map[string]bool{}
		// A failure takes a moment to pass down a graph. So look again, until no task is found that it has only now reached.
		for {
			tasks, err := a.planRetry(ctx, ids, *all, reopened)
			if err == nil && len(reopened) == 0 && !a.asJSON {
				err = a.show(nil, "There is no task to run again. A cancelled one runs only if it is named.")
			}
			if err != nil || len(tasks) == 0 {
				return err
			}
			if err := a.reopen(ctx, tasks, *dryRun); err != nil || *dryRun {
				return err
			}
			ids = nil
			*all = false
		}
	})
	return command
}

// planRetry returns the tasks to publish, each after its dependencies, and adds them to those that are reopened.
func (a *app) planRetry(ctx context.Context, named []string, all bool, reopened map[string]bool) ([]*taskState, error) {
	g, err := a.readGraph(ctx)
	if err != nil {
		return nil, err
	}
	failed := slices.DeleteFunc(g.oldestFirst(), func(t *taskState) bool { return t.Seq == 0 || reopened[t.ID] || !t.hasFailed() })
	var plan []*taskState
	for _, task := range dependenciesFirst(failed) {
		isNamed := slices.Contains(named, task.ID)
		isFreed := task.isBlocked() && slices.ContainsFunc(task.DependsOn, func(id string) bool { return reopened[id] })
		if !isNamed && !isFreed && !all {
			continue
		}
		if err := a.readEvents(ctx, []*taskState{task}); err != nil {
			return nil, err
		}
		isWanted := isNamed || task.label() != statusCancelled
		if isWanted && task.publication != nil && len(g.blockers(task, reopened)) == 0 {
			reopened[task.ID] = true
			plan = append(plan, task)
		}
	}
	for _, id := range named {
		if !reopened[id] {
			return nil, fmt.Errorf("%w; nothing was sent", a.whyNoRetry(g, id, reopened))
		}
	}
	return plan, nil
}

// blockers lists the dependencies for which a task would be skipped again at once.
func (g graph) blockers(task *taskState, reopened map[string]bool) []string {
	if published, _ := inputOf[event.Task](task.publication); !published.Waits() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(task.DependsOn), func(id string) bool { return reopened[id] || !g.task(id).hasFailed() })
}

func (a *app) whyNoRetry(g graph, id string, reopened map[string]bool) error {
	task := g.task(id)
	switch {
	case task.Seq > 0 && !task.hasFailed():
		return fmt.Errorf("the task %q has not failed: its state is %s", id, task.State)
	case task.publication == nil:
		return a.noSuchTask(id)
	}
	return fmt.Errorf("the task %q would be skipped again, as it waits for %s, which did not succeed: retry that", id, someOf(g.blockers(task, reopened)))
}

// dependenciesFirst otherwise keeps the order. A task that is published before its dependency is reopened would be skipped again.
func dependenciesFirst(tasks []*taskState) (ordered []*taskState) {
	unplaced := map[string]*taskState{}
	for _, task := range tasks {
		unplaced[task.ID] = task
	}
	var place func(id string)
	place = func(id string) {
		task := unplaced[id]
		if task == nil {
			return
		}
		delete(unplaced, id)
		for _, dependency := range task.DependsOn {
			place(dependency)
		}
		ordered = append(ordered, task)
	}
	for _, task := range tasks {
		place(task.ID)
	}
	return ordered
}

// nextAttempt is that of a task's next publication. One that did not run has used none.
func (t *taskState) nextAttempt() int {
	didNotRun := t.State == event.StateSkipped || t.State == event.StateRejected || t.isBlocked()
	if didNotRun && t.Seq > 0 { // without its publication, only a higher attempt reopens it
		return t.Attempt
	}
	return t.Attempt + 1
}

func (a *app) reopen(ctx context.Context, tasks []*taskState, dryRun bool) error {
	verb := "Would run"
	if !dryRun {
		verb = "Will run"
		if err := a.publishAgain(ctx, tasks); err != nil {
			return err
		}
	}
	for _, task := range tasks {
		report := reopening{ID: task.ID, Attempt: task.nextAttempt(), Was: task.label()}
		if task.isBlocked() {
			report.Was = event.StateSkipped
		}
		if err := a.show(report, cli.Line(fmt.Sprintf("%s %s again, as attempt %d (was %s).", verb, task.ID, report.Attempt, report.Was))); err != nil {
			return err
		}
	}
	return nil
}

// publishAgain keeps each task's own fields and headers.
func (a *app) publishAgain(ctx context.Context, tasks []*taskState) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	events := make([]client.Outgoing, len(tasks))
	for i, task := range tasks {
		again, _ := inputOf[event.Task](task.publication)
		again.Attempt = task.nextAttempt()
		// With this key, two retries at once publish a task once.
		events[i] = client.Outgoing{Session: a.session, Input: again, Header: task.publication.OwnHeader(), Key: fmt.Sprint("retry ", task.Seq)}
	}
	receipts, err := c.PublishAll(ctx, events, nil)
	if slices.ContainsFunc(receipts, func(r client.Receipt) bool { return r.Seq > 0 || r.Uncertain }) && err != nil {
		return partlySentError{fmt.Errorf("%w; some tasks are stored, and publisher failed lists the rest", err)}
	}
	return err
}
