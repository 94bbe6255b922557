package publisher

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) resultCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "result TASK_ID [OUTPUT]",
		Short: "Publish how a task ended",
		Example: `  publisher result -s demo t-1 "Raised the proxy's body limit to 200 MB"
  make test 2>&1 | publisher result -s demo t-2 --status failure --file -
  publisher result -s demo t-3 "Listed the first page" --value '{"next_page": "b64a"}'`,
		Args: cobra.MinimumNArgs(1),
	}
	body, flags := fields{}, command.Flags()
	path := flags.StringP("file", "f", "", "read the output from this `file`, or - for standard input")
	body.value(flags, "status", "success, or any other `word` for a failure (default: success, unless there is an error)")
	body.value(flags, "error", "what went wrong, as `text`")
	value := flags.String("value", "", "`JSON` for the programs that run the task's dependents; no model is shown it")
	valuePath := flags.String("value-file", "", "read the value from this `file`, or - for standard input")
	cli.Rivals(flags, "value", "value-file")
	command.MarkFlagsMutuallyExclusive("value", "value-file")
	body.value(flags, "attempt", "`number` of the attempt that ended (default: the task's highest)")
	body.toggle(flags, "final", "with =false, the failure will be tried again, so other tasks go on waiting")
	body.value(flags, "subject", "the task's subject, as `text`, if the session has not seen the task")
	body.value(flags, "description", "the task's description, as `text`, if the session has not seen the task")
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
		if flags.Changed("value") || *valuePath != "" {
			if err := a.setValue(body, *value, *valuePath); err != nil {
				return err
			}
		}
		result, err := decodeFields(body, event.DecodeResult)
		if err != nil {
			return err
		}
		return a.publish(ctx, result, "the result of", result.TaskID, *key)
	})
	return command
}

// setValue takes a result's value from a flag's text, or from a file if one is named.
func (a *app) setValue(body fields, text, path string) error {
	source := "--value"
	data := []byte(text)
	if path != "" {
		file, err := a.readFile(path)
		if err != nil {
			return err
		}
		source = file.Name
		data = file.Text
	}
	var value json.RawMessage
	if err := json.Unmarshal(data, &value); err != nil {
		return cli.WithExit(exitInvalid, fmt.Errorf(`%s is not one JSON value, such as {"page": 2} or "a text": %w`, source, err))
	}
	body["value"] = value
	return nil
}
