package publisher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the workers, the queues, the sessions, and what runs and waits",
		Example: "  publisher status --json\n  publisher status -s demo   # only its running and waiting tasks",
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
			unlisted := unlistedRunning(status)
			if a.session != "" {
				status.Running = slices.DeleteFunc(status.Running, func(t event.RunningTask) bool { return t.SessionID != a.session })
				status.Sessions = slices.DeleteFunc(status.Sessions, func(s event.SessionStatus) bool { return s.ID != a.session })
			}
			report := statusReport{Status: status}
			if report.WaitingTasks, err = waitingTasks(ctx, c, status.Sessions); err != nil {
				a.note("cannot list the waiting tasks: %v", err)
			}
			return a.show(report, describeStatus(status)+describeQueues(status.Queues)+describeRunning(status.Running, unlisted)+describeWaiting(report.WaitingTasks))
		}),
	}
}

type statusReport struct {
	event.Status
	WaitingTasks []waitingTask `json:"waiting_tasks,omitempty"`
}

type waitingTask struct {
	Session string `json:"session_id"`
	event.GraphTask
}

// waitingTasks lists those of the first few sessions that have any, since a worker reads a whole session to answer.
func waitingTasks(ctx context.Context, c *client.Client, sessions []event.SessionStatus) (tasks []waitingTask, err error) {
	const maxSessions = 10
	sessions = slices.DeleteFunc(slices.Clone(sessions), func(s event.SessionStatus) bool { return s.Waiting == 0 })
	for _, session := range sessions[:min(len(sessions), maxSessions)] {
		graph, err := c.Graph(ctx, session.ID)
		if err != nil {
			return tasks, err
		}
		for _, task := range graph.Tasks {
			if task.State == event.StateWaiting {
				tasks = append(tasks, waitingTask{session.ID, task})
			}
		}
	}
	return tasks, nil
}

func describeQueues(queues []event.QueueStatus) string {
	if len(queues) == 0 {
		return ""
	}
	rows := [][]any{{"QUEUE", "READY", "OLDEST", "DELAYED", "WAITING", "RUNNING", "SINCE THE WORKERS STARTED"}}
	for _, q := range queues {
		rows = append(rows, []any{q.Name, q.Ready, age(q.Oldest), q.Delayed, q.Waiting, q.Running, cmp.Or(lists.Counts(q.Outcomes), "-")})
	}
	return "\n" + table(rows)
}

// unlistedRunning counts the running tasks for which a status has no room.
func unlistedRunning(status event.Status) int {
	running := 0
	for _, q := range status.Queues {
		running += int(q.Running)
	}
	return running - len(status.Running)
}

func describeRunning(tasks []event.RunningTask, unlisted int) string {
	var text string
	if len(tasks) > 0 {
		rows := [][]any{{"SESSION", "RUNNING TASK", "QUEUE", "AGENT", "FOR"}}
		for _, task := range tasks {
			rows = append(rows, []any{task.SessionID, task.ID, task.Queue, task.Agent, age(task.Since)})
		}
		text = "\n" + table(rows)
	}
	if unlisted > 0 {
		text += fmt.Sprintf("The newest %d of all running tasks are not listed.\n", unlisted)
	}
	return text
}

// age says how long ago a time was, or "-" for the zero time.
func age(since time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return max(time.Since(since), 0).Round(time.Second).String()
}

func describeWaiting(tasks []waitingTask) string {
	const maxRows = 50
	if len(tasks) == 0 {
		return ""
	}
	rows := [][]any{{"SESSION", "WAITING TASK", "WAITS FOR", "UNTIL"}}
	for _, task := range tasks[:min(len(tasks), maxRows)] {
		rows = append(rows, []any{task.Session, task.ID, someOf(task.WaitsFor), task.Until.Local().Format(time.DateTime)})
	}
	if len(tasks) > maxRows {
		return fmt.Sprintf("\n%sand %d more, which --json lists\n", table(rows), len(tasks)-maxRows)
	}
	return "\n" + table(rows)
}

// someOf names the first few of some ids.
func someOf(ids []string) string {
	const named = 5
	if len(ids) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:named], ", "), len(ids)-named)
	}
	return strings.Join(ids, ", ")
}

func describeStatus(status event.Status) string {
	workers := [][]any{{"WORKER", "VERSION", "SHARD", "READY", "STARTED", "OPEN INDEXES"}}
	for _, w := range status.Workers {
		workers = append(workers, []any{w.ID, w.Version, w.Shard, w.Ready, w.Started.Local().Format(time.DateTime), w.OpenIndexes})
	}
	sessions := [][]any{{"SESSION", "TASKS", "RESULTS", "KNOWLEDGE", "WAITING"}}
	for _, s := range status.Sessions {
		about := ""
		if s.Approximate {
			about = "~"
		}
		sessions = append(sessions, []any{s.ID, fmt.Sprint(about, s.Tasks), fmt.Sprint(about, s.Results), fmt.Sprint(about, s.Knowledge), s.Waiting})
	}
	return fmt.Sprintf("%s\nBacklog: %d\nWaiting: %d\n\n%s", table(workers), status.Backlog, status.Waiting, table(sessions))
}
