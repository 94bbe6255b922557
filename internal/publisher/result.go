package publisher

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) resultCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "result TASK_ID [OUTPUT]",
		Short: "Publish how a task ended",
		Example: `  publisher result -s demo t-1 "Raised the proxy's body limit to 200 MB"
  make test 2>&1 | publisher result -s demo t-2 --status failure --file -`,
		Args: cobra.MinimumNArgs(1),
	}
	body, flags := fields{}, command.Flags()
	path := flags.StringP("file", "f", "", "read the output from this `file`, or - for standard input")
	body.value(flags, "status", "success, or any other `word` for a failure (default: success, unless there is an error)")
	body.value(flags, "error", "what went wrong, as `text`")
	body.value(flags, "attempt", "`number` of the attempt that ended (default: the task's newest)")
	body.toggle(flags, "final", "with =false, the failure will be tried again, so other tasks go on waiting")
	body.value(flags, "subject", "the task's subject, as `text`, if the session has not seen the task")
	body.value(flags, "description", "the task's description, as `text`, likewise")
	body.value(flags, "time", "`when` the task ended (default: now)")
	body.list(flags, "files", "`paths` that the task changed")
	body.list(flags, "tags", "`words` to find it by")
	body.addLifetime(flags)
	key := addKeyFlag(flags)

	command.RunE = action(func(ctx context.Context, args []string) error {
		body["task_id"] = args[0]
		if err := a.setText(body, "output", args[1:], *path); err != nil {
			return err
		}
		result, err := decodeFields(body, event.DecodeResult)
		if err != nil {
			return err
		}
		return a.publish(ctx, result, "the result of", result.TaskID, *key)
	})
	return command
}
