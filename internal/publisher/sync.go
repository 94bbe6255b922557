package publisher

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/publisher/workspace"
)

func (a *app) syncCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sync [DIR]",
		Short: "Make a session hold a source tree",
		Long: `Make a session hold a source tree: its code, its documents and its learnings.

Only what differs from the session is published. Files that an earlier sync published and that
are gone are forgotten, so give each tree a session of its own. It skips what Git would
ignore, nested worktrees, and what a .taskbriefignore file names. Secrets are redacted.
DIR defaults to the repository around the working folder, and the session to its own.`,
		Example: `  publisher sync --dry-run .
  publisher sync -s shared-shop --watch ~/src/shop`,
		Args: cobra.MaximumNArgs(1),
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
		here := project.Find(".")
		if len(args) == 0 && !here.IsRepository() {
			return cli.Usagef("name the folder to sync, or run this in a git repository")
		}
		config.Dir = append(args, here.Root)[0]
		if err := a.connectForSync(&config); err != nil {
			return err
		}
		config.Session, config.Progress = a.session, a.progress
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

// connectForSync gives a sync its client. A dry run that names no session lists the whole tree, and needs none.
func (a *app) connectForSync(config *workspace.Config) (err error) {
	if a.session == "" && config.DryRun {
		return nil
	}
	if a.session == "" {
		// A part of the repository, or another folder, would take the place of the tree that its session holds.
		absolute, _ := filepath.Abs(config.Dir) // fails only if the working folder is gone
		repository := project.At(absolute)
		if !repository.IsRepository() {
			return cli.Usagef("%s is not the top of a git repository: name a session for it with --session, or leave it out to sync this repository", config.Dir)
		}
		a.session = a.sessionOf(repository)
	}
	config.Client, err = a.connectToSession()
	return err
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
