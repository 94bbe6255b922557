package publisher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) listCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list",
		Short: "List what a session holds, oldest first",
		Example: `  publisher list -s demo
  publisher list -s demo --kinds result --tags web --since 30d`,
		Args: cobra.NoArgs,
	}
	body := fields{}
	body.addFilters(command.Flags())

	command.RunE = action(func(ctx context.Context, _ []string) error {
		request, err := decodeFields(body, event.DecodeListRequest)
		if err != nil {
			return err
		}
		documents, err := inSession(ctx, a, request.ListFilter, listAll)
		if err != nil {
			return err
		}
		slices.SortStableFunc(documents, func(a, b event.Listed) int { return a.Time.Compare(b.Time) })
		if a.asJSON {
			return printLines(a, documents)
		}
		return a.show(nil, describeList(documents))
	})
	return command
}

func listAll(c *client.Client, ctx context.Context, session string, filter event.ListFilter) ([]event.Listed, error) {
	return c.List(ctx, session, "", client.WithFilter(filter))
}

func describeList(documents []event.Listed) string {
	if len(documents) == 0 {
		return "Nothing. publisher status lists the sessions."
	}
	const titleBytes = 80
	rows, counts := [][]any{{"DATE", "KIND", "ID", "TAGS", "TITLE"}}, map[string]int{}
	for _, d := range documents {
		counts[d.Kind]++
		rows = append(rows, []any{d.Time.Format(time.DateOnly), d.Kind, d.ID, strings.Join(d.Tags, ","), describeHolding(*d.Details) + clip.Head(d.Title, titleBytes)})
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprint(kind, " ", counts[kind]))
	}
	return fmt.Sprintf("%s\n%s: %s.", table(rows), count(len(documents), "document"), strings.Join(kinds, ", "))
}

func describeHolding(d event.Details) string {
	failure := ""
	if d.Failed {
		failure = "(failed) "
	}
	switch {
	case len(d.SupersededBy) > 0:
		return failure + "(superseded by " + d.SupersededBy[0].ID + ") "
	case !d.Expires.IsZero() && d.Expires.Before(time.Now()):
		return failure + "(expired) "
	case d.Pinned:
		return failure + "(pinned) "
	}
	return failure
}
