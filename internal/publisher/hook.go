package publisher

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/hook"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const hookName = "hook"

func (a *app) hookCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   hookName,
		Short: "Serve the hooks of Claude Code and Codex",
		Long: `Serve the hooks of Claude Code and Codex: brief each prompt, store each finished turn, keep
what a compaction prunes, and keep current what init has stored. The tool runs this command
itself, with an event on standard input.

It always exits with 0, and prints nothing if it cannot help in time. Without --session, all
worktrees of a repository share a session of their own.`,
		Example: `  publisher hook install claude
  echo '{"hook_event_name": "UserPromptSubmit", "prompt": "Fix the upload limit"}' | publisher hook --verbose`,
		Args: cobra.NoArgs,
	}
	var config hook.Config
	body, flags := fields{}, command.Flags()
	body.list(flags, "scopes", "shared `sessions` to search too")
	body.addTuning(flags)
	flags.Var(cli.Duration(&config.Deadline, 750*time.Millisecond), "deadline", "longest that the tool waits for the hook")
	verbose := flags.Bool("verbose", false, "say on standard error why the hook did nothing")
	refreshed := flags.String(refreshFlag, "", "only bring the session up to date with the repository in this `folder`")
	flags.Lookup(refreshFlag).Hidden = true
	command.AddCommand(a.installCommand(true), a.installCommand(false))

	command.RunE = action(func(ctx context.Context, _ []string) error {
		if *refreshed != "" {
			return a.refresh(ctx, project.Find(*refreshed))
		}
		if cli.IsTerminal(a.stdin) {
			return command.Help()
		}
		request, err := a.hookOptions(body)
		if err != nil {
			return err
		}
		config.Session, config.Scopes, config.Options = a.session, request.Scopes, request.Options
		config.Server, config.Connect = a.server(), a.connectBriefly
		config.Client = client.Config{Namespace: string(a.connection.Namespace), Domain: string(a.connection.Domain)}
		config.Refresh = a.startRefresh
		if err := hook.Serve(ctx, config, a.stdin, a.stdout); err != nil && *verbose {
			a.note("%v", err)
		}
		return nil
	})
	return command
}

// hookOptions checks the flags that the hook and its installer share.
func (a *app) hookOptions(body fields) (event.SearchRequest, error) {
	if a.session != "" {
		if err := a.needSession(); err != nil {
			return event.SearchRequest{}, err
		}
	}
	body["query"] = hookName // a search has the same options, and needs one
	return decodeFields(body, event.DecodeSearchRequest)
}

// connectBriefly makes a connection that Run does not wait for, as a hook must end on time even if the server is frozen.
func (a *app) connectBriefly() (*nats.Conn, error) {
	return a.connection.Connect("taskbrief hook", nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
}

// isHook reports whether a command line is that of a hook. A tool takes exit code 2 as an order to drop the user's
// prompt, so even a wrong flag must not cause it.
func isHook(root *cobra.Command, args []string) bool {
	command, _, _ := root.Find(args)
	return command != nil && command.Name() == hookName
}
