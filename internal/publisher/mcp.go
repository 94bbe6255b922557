package publisher

import (
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/mcpserver"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) mcpCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a session to an agent, as MCP tools over standard input and output",
		Long: `Serve a session to an agent, as MCP tools over standard input and output:
brief_task, search_learnings, codebase_search, search_knowledge, get_document and remember.
An agent tool starts this command itself, from its MCP configuration.`,
		Example: `  claude mcp add taskbrief -- publisher mcp --session demo --scopes shared-api`,
		Args:    cobra.NoArgs,
	}
	body := fields{}
	body.list(command.Flags(), "scopes", "shared `sessions` that the agent may read too")

	command.RunE = action(func(ctx context.Context, _ []string) error {
		if err := a.needSession(); err != nil {
			return err
		}
		shared, err := decodeFields(body, event.DecodeLearningsRequest) // reads scopes as every query does
		if err != nil {
			return err
		}
		var connecting sync.Mutex
		connect := func() (*client.Client, error) {
			connecting.Lock()
			defer connecting.Unlock()
			return a.connect()
		}
		// Agent tools rarely start a server twice, so one that is only early stays up.
		if _, err := connect(); cli.ExitCode(err) == cli.ExitUnavailable {
			a.note("%v; each tool call tries again", err)
		} else if err != nil {
			return err
		}
		server := mcpserver.New(mcpserver.Config{Session: a.session, Scopes: shared.Scopes, Connect: connect, Timeout: a.timeout})
		return server.Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(a.stdin), Writer: keptOpen{a.stdout}})
	})
	return command
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }
