package publisher

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) getCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "get ID",
		Short: "Print a whole document, with secrets redacted",
		Example: `  publisher get -s demo limits
  publisher get -s demo --kind result t-1 --json`,
		Args: cobra.ExactArgs(1),
	}
	body := fields{}
	body.value(command.Flags(), "kind", "the document's `kind` (default: knowledge)")

	command.RunE = action(func(ctx context.Context, args []string) error {
		body["id"] = args[0]
		request, err := decodeFields(body, event.DecodeGetRequest)
		if err != nil {
			return err
		}
		found, err := inSession(ctx, a, event.Key{Kind: request.Kind, ID: request.ID}, (*client.Client).Get)
		if err != nil {
			return err
		}
		if a.asJSON {
			return a.printJSON(found)
		}
		for _, successor := range found.SupersededBy {
			a.note("this is superseded by the %s %s", successor.Kind, cli.Line(successor.ID))
		}
		return a.printVerbatim(document.Text(found))
	})
	return command
}
