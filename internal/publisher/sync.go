package publisher

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/workspace"
)

func (a *app) syncCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sync DIR",
		Short: "Make a session hold a source tree",
		Long: `Make a session hold a source tree: its code, its documents and its learnings.

Only what differs from the session is published. Files that an earlier sync published and that
are gone are forgotten, so give each tree a session of its own. It skips what Git would
ignore, nested worktrees, and what a .taskbriefignore file names.`,
		Example: `  publisher sync --dry-run .
  publisher sync -s shared-shop --watch ~/src/shop`,
		Args: cobra.ExactArgs(1),
	}
	var config workspace.Config
	flags := command.Flags()
	flags.StringVar(&config.Learnings, "learnings", workspace.DefaultLearnings, "`folder` within DIR whose Markdown files are learnings")
	flags.BoolVar(&config.DryRun, "dry-run", false, "list what would be published, forgotten and skipped, but send nothing")
	watch := flags.Bool("watch", false, "keep syncing each change until interrupted")

	cli.Rivals(command.Flags(), "watch", "dry-run")
	command.RunE = action(func(ctx context.Context, args []string) (err error) {
		if *watch && config.DryRun {
			return cli.Usagef("give only one of --watch and --dry-run")
		}
		if a.session != "" || !config.DryRun {
			if config.Client, err = a.connectToSession(); err != nil {
				return err
			}
		}
		config.Dir, config.Session, config.Progress = args[0], a.session, a.progress
		syncer, err := workspace.New(config)
		if err != nil {
			return cli.Usagef("%w", err)
		}
		if *watch {
			return syncer.Watch(ctx, a.conn, a.syncObserver())
		}
		report, err := syncer.Sync(ctx)
		return a.concludeSync(report, err, config.DryRun)
	})
	return command
}

func (a *app) concludeSync(report workspace.Report, err error, dryRun bool) error {
	stored := len(report.Published) + len(report.Forgotten)
	if err != nil && stored > 0 && !dryRun {
		return partlySentError{fmt.Errorf("%w; stored so far: %s; sync again to resume", err, count(stored, "change"))}
	}
	if err == nil {
		err = a.showSync(report, dryRun)
	}
	if err == nil && len(report.Failed) > 0 {
		return partlySentError{fmt.Errorf("%s could not be synced: mend or ignore each, and sync again", count(len(report.Failed), "path"))}
	}
	return err
}

// syncObserver prints the first pass and those that did something, and each trouble once.
func (a *app) syncObserver() func(workspace.Report, error) {
	quiet, trouble := false, ""
	return func(report workspace.Report, err error) {
		if err != nil {
			if err.Error() != trouble {
				a.note("%v; trying again", err)
			}
			quiet, trouble = false, err.Error()
			return
		}
		if !quiet || len(report.Published)+len(report.Forgotten)+len(report.Failed) > 0 {
			_ = a.showSync(report, false) // syncing matters more than its log
		}
		quiet, trouble = true, ""
	}
}

func (a *app) showSync(report workspace.Report, dryRun bool) error {
	noteSome(a, "could not sync ", report.Failed)
	noteSome(a, "", report.Warnings)
	var text strings.Builder
	summary := "Published %s and forgot %d; %d unchanged, %d skipped."
	if dryRun {
		summary = "Would publish %s and forget %d; %d unchanged, %d skipped."
		var rows [][]any
		for _, key := range report.Published {
			rows = append(rows, []any{"publish", key.Kind, key.ID})
		}
		for _, key := range report.Forgotten {
			rows = append(rows, []any{"forget", key.Kind, key.ID})
		}
		text.WriteString(table(rows))
		for _, skipped := range report.Skipped {
			fmt.Fprintf(&text, "skip     %s (%s)\n", cli.Line(skipped.Path), cli.Line(skipped.Reason))
		}
	}
	fmt.Fprintf(&text, summary, count(len(report.Published), "file"), len(report.Forgotten), report.Unchanged, len(report.Skipped))
	return a.show(report, text.String())
}
