package publisher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// failure is a task that has ended without success. Its State is failed, skipped or cancelled.
type failure struct {
	ID      string    `json:"id"`
	State   string    `json:"state"`
	Attempt int       `json:"attempt"`
	Ended   time.Time `json:"ended,omitzero"`
	Subject string    `json:"subject,omitempty"`
	Error   string    `json:"error,omitempty"`
}

func (a *app) failedCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "failed",
		Short: "List the tasks that failed, were skipped or were cancelled",
		Example: `  publisher failed -s demo
  publisher get -s demo --kind result t-3   # the whole of one's result`,
		Args: cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			g, err := a.readGraph(ctx)
			if err != nil {
				return err
			}
			// A result without a published task, as in a project's history, is nothing to run again.
			tasks := slices.DeleteFunc(g.oldestFirst(), func(t *taskState) bool { return !isFailure(t.State) || t.Seq == 0 })
			if err := a.readEvents(ctx, tasks); err != nil {
				return err
			}
			failures := make([]failure, len(tasks))
			for i, task := range tasks {
				failures[i] = failure{ID: task.ID, State: task.label(), Attempt: task.Attempt, Subject: task.Subject}
				if result, found := inputOf[event.Result](task.result); found {
					failures[i].Ended = task.result.Time.UTC()
					failures[i].Error = whyFailed(result)
				}
			}
			slices.SortStableFunc(failures, func(a, b failure) int { return a.Ended.Compare(b.Ended) })
			if a.asJSON {
				return printLines(a, failures)
			}
			return a.show(nil, a.describeFailures(failures))
		}),
	}
}

func (a *app) describeFailures(failures []failure) string {
	const subjectBytes = 50
	if len(failures) == 0 {
		return fmt.Sprintf("No task of session %s has failed.", a.session)
	}
	rows := [][]any{{"ENDED", "TASK", "STATE", "ATTEMPT", "SUBJECT", "WHY"}}
	for _, f := range failures {
		rows = append(rows, []any{f.Ended.Local().Format(time.DateTime), f.ID, f.State, f.Attempt, clip.Head(f.Subject, subjectBytes), f.Error})
	}
	return fmt.Sprintf("%s\n%s. publisher retry runs them again by id, and with --all those that were not cancelled.", table(rows), count(len(failures), "task"))
}
