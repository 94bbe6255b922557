package publisher

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/publisher/graphfile"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// runOptions says which tasks to publish beside those that the session lacks.
type runOptions struct{ retry, changed bool }

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run GRAPH",
		Short: "Publish a graph of tasks, and follow it to its end",
		Long: `Publish a graph of tasks, and follow it to its end.

GRAPH is a YAML or JSON file with a list of tasks, or - for standard input. Each task waits
for those in its depends_on. The file is checked before anything is sent. Agents run the
tasks, and the exit code is 0 if all succeed and 1 if any does not.

The graph goes on if this command is stopped. Run it again to follow it again: it publishes
only the tasks that the session does not have yet. If the file has changed a task that the
session has, it sends nothing, unless you give --changed.`,
		Example: `  publisher run -s demo release.yaml
  publisher run -s demo release.yaml --retry`,
		Args: cobra.ExactArgs(1),
	}
	var options runOptions
	command.Flags().BoolVar(&options.retry, "retry", false, "also publish again the tasks that failed, were skipped or were cancelled")
	command.Flags().BoolVar(&options.changed, "changed", false, "also publish again the tasks that the file has changed, even if they have run")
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
		known, err := a.knownTasks(ctx, tasks)
		if faults := graphfile.Unknown(file, tasks, func(id string) bool { return known.task(id).State != event.StateUnknown }); len(faults) > 0 {
			if err != nil {
				a.note("cannot look in the session: %v", err)
			}
			return a.refuseGraph(faults)
		}
		if err != nil {
			return err
		}
		entries, faults := a.planRun(file, tasks, known, options)
		if len(faults) > 0 {
			return a.refuseGraph(faults)
		}
		if *dryRun {
			return a.printEntries(entries)
		}
		return a.newRun(tasks, known).start(ctx, entries, known.seq)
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

// knownTasks returns what the session has of a file's tasks and their dependencies.
func (a *app) knownTasks(ctx context.Context, tasks []graphfile.Task) (graph, error) {
	var ids []string
	for _, task := range tasks {
		ids = append(append(ids, task.ID), task.DependsOn...)
	}
	known, err := a.readGraph(ctx, lists.Distinct(ids)...)
	if err != nil {
		return known, err
	}
	own := make([]*taskState, len(tasks))
	for i, task := range tasks {
		own[i] = known.task(task.ID)
	}
	return known, a.readEvents(ctx, own)
}

// planRun picks the tasks to publish. A task that the session has, or has run, in another form is a fault unless it is one of them.
func (a *app) planRun(file textfile.File, tasks []graphfile.Task, known graph, options runOptions) (entries []entry, faults []error) {
	published := map[string]bool{}
	isPublished := func(id string) bool { return published[id] }
	for _, task := range tasks {
		stored := known.task(task.ID)
		isChanged := stored.differsFrom(task.Task)
		switch {
		case stored.State == event.StateUnknown, max(task.Attempt, 1) > stored.Attempt:
		case stored.Forgotten, stored.State == event.StateRejected,
			options.retry && stored.hasFailed(),
			options.changed && (isChanged || stored.isBlocked() && slices.ContainsFunc(task.DependsOn, isPublished)):
			task.Attempt = stored.nextAttempt()
		case stored.hasLostItsResult():
			task.Attempt = stored.Attempt
		case isChanged && !stored.hasFailed():
			faults = append(faults, file.Errorf(task.Line,
				"the session has %q in another form (%s): add --changed to run it as it stands here, or undo the change", task.ID, stored.State))
			continue
		default:
			continue
		}
		published[task.ID] = true
		entries = append(entries, entry{file: file.Name, line: task.Line, Outgoing: client.Outgoing{
			Session: a.session, Input: task.Task, Traceparent: os.Getenv(traceVariable),
			// Two runs that found the task alike store it once, however late the second is. A correction, a later run of the
			// task, or one after a forget has another key.
			Key: fmt.Sprintf("run %d %d %d %s", stored.Seq, max(task.Attempt, 1), known.forgetSeq, formOf(task.Task)),
		}})
	}
	return entries, faults
}

// hasLostItsResult reports a task whose result has been forgotten. No agent will run it unless it is published again.
func (t *taskState) hasLostItsResult() bool { return t.State == event.StateReady && t.Queue == "" }

// differsFrom reports whether the session has the task in another form. Once it has succeeded, only the work that was asked
// for counts, so that a new queue or limit in a file is no reason to run it again.
func (t *taskState) differsFrom(task event.Task) bool {
	if t.Seq == 0 { // an imported result repeats its task's text
		result, _ := inputOf[event.Result](t.result)
		return cmp.Or(result.Subject, task.Subject) != task.Subject || cmp.Or(result.Description, task.Description) != task.Description
	}
	stored, found := inputOf[event.Task](t.ran)
	if t.State == event.StateSucceeded {
		return found && formOf(workOf(stored)) != formOf(workOf(task))
	}
	return found && formOf(stored) != formOf(task)
}

// formOf is the same for two publications that differ only in their attempt, or in how their fields are spelled.
func formOf(task event.Task) string {
	type plain event.Task
	task.Attempt = 0
	task.SessionID = ""
	form, _ := json.Marshal([]any{plain(task), task.Extra}) // it was decoded from JSON
	return string(form)
}

// workOf leaves out how a task is queued and briefed.
func workOf(task event.Task) event.Task {
	return event.Task{
		Subject: task.Subject, Description: task.Description, Role: task.Role, Context: task.Context, DependsOn: task.DependsOn,
		Recent: task.Recent, Extra: task.Extra,
	}
}
