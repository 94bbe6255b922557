package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/history"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/hook"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/publisher/statefile"
	"github.com/taskbrief/taskbrief/internal/publisher/workspace"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// initReport is what init prints with --json.
type initReport struct {
	SessionID string `json:"session_id"`
	// History is by its kind. It lacks git if there is no new commit.
	History map[string]historyReport `json:"history"`
	Tree    workspace.Report         `json:"tree"`
	Hooks   []installed              `json:"hooks"`

	// example is a task to try.
	example string
}

func (a *app) initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Store a repository's commits, its board and its tree",
		Long: `Store a repository's commits, its Beads or Backlog.md board and its tree in the repository's
own session, which other commands there then use by default. Running it again sends only
what has changed. With the hooks installed, the commits and the tree stay current by themselves.`,
		Example: `  publisher init
  publisher init --hooks
  publisher init --hooks=claude,codex`,
		Args: cobra.MaximumNArgs(1),
	}
	tools := command.Flags().StringSlice("hooks", nil, "also install the hooks of these `tools`: claude, codex")
	command.Flags().Lookup("hooks").NoOptDefVal = string(transcript.Claude)

	command.RunE = action(func(ctx context.Context, args []string) error {
		dir := append(args, ".")[0]
		if _, err := os.Stat(dir); err != nil && isTool(dir) && len(*tools) > 0 {
			*tools, dir = args, "." // as in --hooks codex
		}
		if at := slices.IndexFunc(*tools, func(name string) bool { return !isTool(name) }); at >= 0 {
			return cli.Usagef("--hooks: use claude or codex, not %q", (*tools)[at])
		}
		repository := project.Find(dir)
		if _, err := os.Stat(dir); err != nil || !repository.IsRepository() {
			return cli.Usagef("%s is not in a git repository: run init in one, or store a plain folder with publisher sync --session S DIR", repository.Root)
		}
		var hookFlags []string
		if len(*tools) > 0 {
			var err error
			if hookFlags, err = a.flagsForHook(command.Flags(), fields{}); err != nil {
				return err
			}
		}
		return a.initialise(ctx, repository, *tools, hookFlags)
	})
	return command
}

func isTool(name string) bool {
	return name == string(transcript.Claude) || name == string(transcript.Codex)
}

func (a *app) initialise(ctx context.Context, repository project.Project, tools, hookFlags []string) error {
	stream, err := a.openStream(ctx)
	if err != nil {
		return err
	}
	own := a.sessionOf(repository)
	a.session = cmp.Or(a.session, own)
	if err := a.needSession(); err != nil {
		return err
	}
	repository.ShareSession(ctx)
	a.tell("Session  %s", a.session)
	kept, err := a.readUpkeep(ctx, repository, stream)
	if err != nil && !errors.Is(err, errNeedsInit) {
		return err
	}
	report := initReport{SessionID: a.session, History: map[string]historyReport{}, Hooks: []installed{}}
	if err := a.initHistory(ctx, repository, stream, &kept, &report); err != nil {
		return err
	}
	if report.Tree, err = a.initTree(ctx, repository, stream, kept); err != nil {
		return err
	}
	for _, name := range tools {
		tool := transcript.Tool(name)
		done, err := installHook(ctx, tool, hook.SettingsFile(tool, repository.Root, false), hookFlags)
		if err != nil {
			return err
		}
		report.Hooks = append(report.Hooks, done)
		a.tell("Hooks    in %s.%s", done.File, trustAdvice(tool))
	}

	command := "publisher"
	if a.session != own {
		command += " --session " + a.session
	}
	a.tell("\nTry next:\n  %s task --dry-run \"%s\"", command, cmp.Or(report.example, "Describe your next task here"))
	if len(tools) == 0 {
		a.tell("  %s init --hooks   # briefs every prompt of Claude Code, and keeps all this current; or --hooks=codex", command)
	}
	if a.asJSON {
		return a.show(report, "")
	}
	return nil
}

// tell prints a line for people, as soon as its step is done.
func (a *app) tell(format string, args ...any) {
	if !a.asJSON {
		fmt.Fprintf(a.stdout, format+"\n", args...)
	}
}

// initHistory stores the commits, unless they are as they last were, and the boards.
func (a *app) initHistory(ctx context.Context, repository project.Project, stream *journal.Journal, kept *upkeep, report *initReport) error {
	readStored := sync.OnceValues(func() (*history.Stored, error) { return a.readStored(ctx, stream) })
	head := headOf(ctx, repository.Root)
	for _, source := range history.SourcesIn(repository.Root) {
		isLog := source.Name == history.Git.Name
		if isLog && kept.Heads[repository.Root] == head {
			a.tell("Commits  unchanged")
			continue
		}
		stored, err := readStored()
		if err != nil {
			return err
		}
		past, done, err := a.storeHistory(ctx, source, repository.Root, stored, false)
		if cli.ExitCode(err) == exitInvalid && ctx.Err() == nil {
			a.note("%s are left out: %v", source.About, err)
			continue
		} else if err != nil {
			return err
		}
		report.History[source.Name] = done
		label := "Board"
		if isLog {
			label = "Commits"
			kept.noteHead(repository.Root, head)
			report.example = exampleTask(past.Results)
		}
		a.tell("%-8s %d stored, %d unchanged, %d left out", label, done.Stored, done.Unchanged, len(past.LeftOut))
	}
	return nil
}

// initTree stores the files, and leaves word for the hooks that this checkout is the one to keep current.
func (a *app) initTree(ctx context.Context, repository project.Project, stream *journal.Journal, kept upkeep) (workspace.Report, error) {
	// Like sync, it brings back a file that was only forgotten. A refresh does not, as nobody has asked for it.
	maps.DeleteFunc(kept.Forgets.Named, func(_ string, forget history.NamedForget) bool { return !forget.IsErased })
	tree, err := a.syncRepository(ctx, repository.Root, &kept.Forgets)
	if err != nil {
		return tree, a.concludeSync(tree, err, false)
	}
	noteSome(a, "could not sync ", tree.Failed)
	noteSome(a, "", tree.Warnings)
	a.tell("Files    %d stored, %d unchanged, %d skipped", len(tree.Published), tree.Unchanged, len(tree.Skipped))

	tail, err := stream.Tail(ctx)
	if err != nil {
		return tree, err
	}
	kept.Since = tail.Time
	kept.Tree, kept.Worktree = "", ""
	if repository.IsLinkedWorktree() || filepath.Base(repository.CommonDir) != ".git" {
		kept.Worktree = repository.Root
	}
	if err := statefile.Write(upkeepFile(repository, a.session), kept); err != nil {
		a.note("hooks cannot keep the session current: %v", err)
	}
	return tree, nil
}

// exampleTask returns the subject of a recent commit, in words that are safe between a shell's double quotes, or "".
func exampleTask(commits []event.Result) string {
	const minWords, maxBytes = 4, 80
	for _, commit := range slices.Backward(commits) {
		isPlain := !strings.ContainsAny(commit.Subject, "\"$`\\!%“”„") && cli.Line(commit.Subject) == commit.Subject && !strings.HasPrefix(commit.Subject, "-")
		if isPlain && len(commit.Files) > 0 && len(strings.Fields(commit.Subject)) >= minWords && len(commit.Subject) <= maxBytes {
			return commit.Subject
		}
	}
	return ""
}

// syncRepository syncs a checkout without the files that were forgotten.
func (a *app) syncRepository(ctx context.Context, root string, forgets *history.Forgets) (workspace.Report, error) {
	c, err := a.connect()
	if err != nil {
		return workspace.Report{}, err
	}
	syncer, err := workspace.New(workspace.Config{Dir: root, Client: c, Session: a.session, IsForgotten: forgets.Has, Progress: a.progress})
	if err != nil {
		return workspace.Report{}, err
	}
	report, err := syncer.Sync(ctx)
	if err == nil && len(report.Published) > 0 {
		a.awaitIndexed(ctx, c, report.Published[len(report.Published)-1])
	}
	return report, err
}

func (a *app) readStored(ctx context.Context, stream *journal.Journal) (*history.Stored, error) {
	if stream == nil {
		return new(history.Stored), nil
	}
	return history.ReadStored(ctx, stream, a.session)
}
