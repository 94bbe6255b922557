package publisher

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "search QUERY",
		Short: "Search a session",
		Example: `  publisher search -s demo "upload time-outs"
  publisher search -s demo --scopes shared-api --kinds code --min-score 0.1 "resumable upload"`,
		Args: cobra.MinimumNArgs(1),
	}
	body := fields{}
	body.list(command.Flags(), "scopes", "shared `sessions` to search too")
	body.addOptions(command.Flags())

	command.RunE = action(func(ctx context.Context, args []string) error {
		body["query"] = strings.Join(args, " ")
		request, err := decodeFields(body, event.DecodeSearchRequest)
		if err != nil {
			return err
		}
		reply, err := inSession(ctx, a, request, (*client.Client).Search)
		if err != nil {
			return err
		}
		a.noteWarnings(reply.Warnings)
		return a.show(reply, describeHits(reply)+describeDropped(reply.Dropped))
	})
	return command
}

func describeHits(reply event.SearchReply) string {
	switch {
	case len(reply.Hits) == 0 && reply.Degraded:
		return "The search did not finish. Try again.\n"
	case len(reply.Hits) == 0:
		return "Nothing relevant. With --min-score 0, weak matches are shown too.\n"
	}
	var out strings.Builder
	for _, hit := range reply.Hits {
		fmt.Fprintln(&out, describeHit(hit))
		for line := range strings.Lines(hit.Snippet) {
			fmt.Fprintln(&out, "    ", strings.TrimRight(line, "\n"))
		}
		fmt.Fprintln(&out)
	}
	return out.String()
}
