package publisher

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) learningsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "learnings [KEYWORD...]",
		Short:   "Print the lessons that match some keywords, or list them all",
		Example: `  publisher learnings -s demo --scopes shared-api uploads retry`,
	}
	body := fields{}
	body.list(command.Flags(), "scopes", "shared `sessions` to search too")

	command.RunE = action(func(ctx context.Context, args []string) error {
		body["keywords"] = strings.Split(strings.Join(args, ","), ",")
		request, err := decodeFields(body, event.DecodeLearningsRequest)
		if err != nil {
			return err
		}
		reply, err := inSession(ctx, a, request, (*client.Client).Learnings)
		if err != nil {
			return err
		}
		a.noteWarnings(reply.Warnings)
		return a.show(reply, reply.Text)
	})
	return command
}
