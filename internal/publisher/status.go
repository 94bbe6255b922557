package publisher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the workers, the backlog and the sessions",
		Example: `  publisher status --json`,
		Args:    cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, a.timeout)
			defer cancel()
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			if a.session != "" {
				status.Sessions = slices.DeleteFunc(status.Sessions, func(s event.SessionStatus) bool { return s.ID != a.session })
			}
			return a.show(status, describeStatus(status))
		}),
	}
}

func describeStatus(status event.Status) string {
	workers := [][]any{{"WORKER", "VERSION", "SHARD", "READY", "STARTED", "OPEN INDEXES"}}
	for _, w := range status.Workers {
		workers = append(workers, []any{w.ID, w.Version, w.Shard, w.Ready, w.Started.Local().Format(time.DateTime), w.OpenIndexes})
	}
	sessions := [][]any{{"SESSION", "TASKS", "RESULTS", "KNOWLEDGE"}}
	for _, s := range status.Sessions {
		sessions = append(sessions, []any{s.ID, s.Tasks, s.Results, s.Knowledge})
	}
	return fmt.Sprintf("%s\nBacklog: %d\n\n%s", table(workers), status.Backlog, table(sessions))
}
