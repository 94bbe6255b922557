package publisher

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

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
		document, err := inSession(ctx, a, event.Key{Kind: request.Kind, ID: request.ID}, (*client.Client).Get)
		if err != nil {
			return err
		}
		if a.asJSON {
			return a.printJSON(document)
		}
		return a.printVerbatim(textOf(document))
	})
	return command
}

// textOf returns a document's content, or what it has instead.
func textOf(document event.Document) string {
	if document.Content != "" && len(document.Messages) == 0 {
		return document.Content
	}
	var out strings.Builder
	for _, text := range []string{document.Title, document.Summary, document.Content} {
		if text != "" {
			fmt.Fprintln(&out, text)
		}
	}
	for _, message := range document.Messages {
		fmt.Fprintf(&out, "%s: %s\n", message.Role, message.Content)
	}
	return out.String()
}
