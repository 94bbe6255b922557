package publisher

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// cancellation reports a cancelled task. Was is its state before, and Agent who held it.
type cancellation struct {
	stored
	Was   string `json:"was"`
	Agent string `json:"agent,omitempty"`
}

func (a *app) cancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel TASK_ID...",
		Short: "Cancel tasks that have not ended",
		Long: `Cancel tasks that have not ended.

Each gets a final result with the status cancelled. It is not handed out or tried again, the
agent that runs it is told to stop, and the tasks that wait for it are skipped.`,
		Example: `  publisher cancel -s demo t-3 --reason "The customer has withdrawn the request"`,
		Args:    cobra.MinimumNArgs(1),
	}
	reason := command.Flags().String("reason", "", "why, as `text`; later briefs may show it")

	command.RunE = action(func(ctx context.Context, ids []string) error {
		if slices.Contains(ids, "") {
			return cli.Usagef("a task's id is empty")
		}
		var last error
		for _, id := range lists.Distinct(ids) {
			// A mistyped id must not leave the other tasks running.
			err := a.cancel(ctx, id, *reason)
			if err == nil {
				continue
			}
			if last != nil {
				a.note("%v", last)
			}
			last = err
		}
		return last
	})
	return command
}

// cancel ties its result to the publication that it has seen. Should the task end or be tried again at that very moment,
// the result does not count, so it cannot replace a success.
func (a *app) cancel(ctx context.Context, id, reason string) error {
	const maxTries = 10
	c, err := a.connectToSession()
	if err != nil {
		return err
	}
	var sent cancellation
	for range maxTries {
		g, err := a.readGraph(ctx, id)
		task := g.task(id)
		switch {
		case err != nil:
			return err
		case sent.Seq > 0 && task.ResultSeq == sent.Seq:
			return a.show(sent, sent.String())
		case isEnd(task.State):
			_ = a.readEvents(ctx, []*taskState{task}) // its state will do
			return fmt.Errorf("the task %q has already ended (%s), so it was not cancelled", id, task.label())
		case task.Seq == 0:
			return a.noSuchTask(id)
		}
		options := publishOptions("")
		if task.Queue != "" {
			options = append(options, client.WithHeader(nats.Header{subject.RunHeader: {strconv.FormatUint(task.Seq, 10)}}))
		}
		receipt, err := c.Publish(ctx, a.session, event.Result{TaskID: id, Status: statusCancelled, Error: reason}, options...)
		if err != nil {
			return err
		}
		sent = cancellation{stored{ID: id, SessionID: a.session, Seq: receipt.Seq}, task.State, task.Agent}
	}
	return fmt.Errorf("the task %q was not cancelled, as it keeps being published again: stop its publisher first", id)
}

func (c cancellation) String() string {
	if c.Agent != "" {
		return cli.Line(fmt.Sprintf("Cancelled %s, which was running on %s.", c.ID, c.Agent))
	}
	return cli.Line(fmt.Sprintf("Cancelled %s, which was %s.", c.ID, c.Was))
}

func (a *app) noSuchTask(id string) error {
	return cli.WithExit(exitNotFound, fmt.Errorf("session %s has no published task %q: check the id and --session", a.session, id))
}
