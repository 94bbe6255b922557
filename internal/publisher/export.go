package publisher

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
)

func (a *app) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print what a session holds as JSON Lines",
		Long: `Print what a session holds as JSON Lines, for import to read. It needs no worker.

What was forgotten, replaced or rejected is left out, and so are claims and the tasks that asked
not to be remembered. Secrets are not redacted.`,
		Example: `  publisher export -s demo > demo.jsonl`,
		Args:    cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			if err := a.needSession(); err != nil {
				return err
			}
			stream, err := a.openStream(ctx)
			if err != nil {
				return err
			}
			events, err := readSnapshot(ctx, stream, a.session)
			if err != nil {
				return err
			}
			if len(events) == 0 {
				return cli.WithExit(exitNotFound, fmt.Errorf("session %s holds nothing: publisher status lists the sessions", a.session))
			}
			return printLines(a, events)
		}),
	}
}
