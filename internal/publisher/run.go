package publisher

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/graphfile"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run GRAPH",
		Short: "Publish a graph of tasks, and follow it to its end",
		Long: `Publish a graph of tasks, and follow it to its end.

GRAPH is a YAML or JSON file with a list of tasks, or - for standard input. Each task waits
for those in its depends_on. The file is checked before anything is sent. Agents run the
tasks, and the exit code is 0 if all succeed and 1 if any does not.

The graph goes on if this command is stopped. Run it again to follow it again: it publishes
only the tasks that the session does not have yet.`,
		Example: `  publisher run -s demo release.yaml
  publisher run -s demo release.yaml --retry`,
		Args: cobra.ExactArgs(1),
	}
	retry := command.Flags().Bool("retry", false, "also publish again the tasks that failed or were skipped")
	dryRun := command.Flags().Bool("dry-run", false, "check the graph and list what would be published, but send nothing")

	command.RunE = action(func(ctx context.Context, args []string) error {
		if err := a.needSession(); err != nil {
			return err
		}
		file, err := a.readFile(args[0])
		if err != nil {
			return err
		}
		tasks, faults := graphfile.Read(file, a.session, func(warning error) { a.note("%v", warning) })
		if len(faults) > 0 {
			return a.refuseGraph(faults)
		}
		known, through, err := a.knownTasks(ctx, tasks)
		if faults := graphfile.Unknown(file, tasks, func(id string) bool { return known[id].ID != "" }); len(faults) > 0 {
			if err != nil {
				a.note("cannot look in the session: %v", err)
			}
			return a.refuseGraph(faults)
		}
		if err != nil {
			return err
		}
		run, entries := a.planRun(file, tasks, known, through, *retry)
		if *dryRun {
			return a.printEntries(entries)
		}
		return run.start(ctx, entries, through)
	})
	return command
}

func (a *app) refuseGraph(faults []error) error {
	if len(faults) == 1 {
		return fmt.Errorf("%w; nothing was sent", faults[0])
	}
	for _, fault := range faults[:min(len(faults), maxRemarks)] {
		a.note("%v", fault)
	}
	return cli.WithExit(exitInvalid, fmt.Errorf("the graph has %d faults; nothing was sent", len(faults)))
}

// knownTasks returns, by id, what the session has of a graph's tasks and their dependencies, as they are at a sequence.
func (a *app) knownTasks(ctx context.Context, tasks []graphfile.Task) (known map[string]event.GraphTask, through uint64, err error) {
	const maxAsked = 500 // more might not fit a request, and are a good part of the session anyway
	var ids []string
	for _, task := range tasks {
		ids = append(append(ids, task.ID), task.DependsOn...)
	}
	if len(ids) > maxAsked {
		ids = nil
	}
	graph, err := inSession(ctx, a, struct{}{}, func(c *client.Client, ctx context.Context, session string, _ struct{}) (event.GraphReply, error) {
		return c.Graph(ctx, session, ids...)
	})
	known = map[string]event.GraphTask{}
	for _, task := range graph.Tasks {
		if task.State != event.StateUnknown {
			known[task.ID] = task
		}
	}
	return known, graph.Seq, err
}

// planRun picks the tasks to publish, and takes over the state of the others.
func (a *app) planRun(file textfile.File, tasks []graphfile.Task, known map[string]event.GraphTask, through uint64, retry bool) (*graphRun, []entry) {
	run := &graphRun{app: a, tasks: map[string]*runTask{}}
	var entries []entry
	for _, task := range tasks {
		stored, isKnown := known[task.ID]
		followed := &runTask{ID: task.ID, State: stored.State, Attempt: stored.Attempt, seq: stored.Seq}
		run.tasks[task.ID], run.order = followed, append(run.order, followed)
		switch {
		case !isKnown:
		case stored.State == event.StateFailed && retry:
			task.Attempt = stored.Attempt + 1 // so that its brief holds the failure
		case stored.State == event.StateSkipped && retry, stored.State == event.StateRejected:
			task.Attempt = stored.Attempt
		default:
			continue
		}
		followed.State, followed.Attempt = event.StateWaiting, max(task.Attempt, 1)
		entries = append(entries, entry{file: file.Name, line: task.Line, Outgoing: client.Outgoing{
			Session: a.session, Input: task.Task, Traceparent: os.Getenv(traceVariable),
			Key: fmt.Sprintf("run %s %d", task.ID, through), // two runs that start together publish each task once
		}})
	}
	return run, entries
}
