package publisher

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/history"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// historyReport is what history prints with --json.
type historyReport struct {
	SessionID string `json:"session_id"`
	Stored    int    `json:"stored"`
	Unchanged int    `json:"unchanged"`
	// LeftOut counts by reason.
	LeftOut    map[string]int `json:"left_out"`
	Unreadable []string       `json:"unreadable"`
	// Results is what a dry run would store.
	Results []event.Result `json:"results,omitzero"`
}

func (a *app) historyCommand() *cobra.Command {
	var names []string
	long := "Store a project's past as dated results, without briefing anything.\n\n"
	for _, source := range history.Sources {
		names = append(names, source.Name)
		long += fmt.Sprintf("  %-8s %s\n", source.Name, source.About)
	}
	command := &cobra.Command{
		Use:   "history " + strings.Join(names, "|") + " [PATH]",
		Short: "Store a project's past: its commits, its board or its chats",
		Long: long + `
PATH is the project, by default the working folder. It may also be a board's own file or folder,
a transcript, or a folder of transcripts. Running it again sends only what is new or changed.
Without --session, it uses the repository's own session, as publisher hook does.`,
		Example: `  publisher history git --dry-run .
  publisher history backlog -s shop ~/src/shop
  publisher history claude`,
		Args:      cobra.RangeArgs(1, 2),
		ValidArgs: names,
	}
	dryRun := command.Flags().Bool("dry-run", false, "list what would be stored and left out, but send nothing")

	command.RunE = action(func(ctx context.Context, args []string) error {
		at := slices.Index(names, strings.ToLower(args[0]))
		if at < 0 {
			return cli.Usagef("%q is no kind of history: use %s", args[0], strings.Join(names, ", "))
		}
		source, path := history.Sources[at], append(args, ".")[1]
		if a.session == "" {
			if source.Tag == transcript.Tag && !history.IsProject(path) && !*dryRun {
				return cli.Usagef("name a session for these transcripts with --session, or give a repository as PATH to store its own chats")
			}
			a.session = project.Find(path).Session()
		}
		if err := a.needSession(); err != nil {
			return err
		}
		return a.storeHistory(ctx, source, path, *dryRun)
	})
	return command
}

func (a *app) storeHistory(ctx context.Context, source history.Source, path string, dryRun bool) error {
	// Connecting comes first, so that nobody waits for a long read to hear that the server is away.
	stream, err := a.openStream(ctx)
	if dryRun && (cli.ExitCode(err) == cli.ExitUnavailable || errors.Is(err, client.ErrNoStream)) {
		a.note("no server says what the session holds, so everything counts as new")
	} else if err != nil {
		return err
	}
	past, err := a.readHistory(ctx, source, path)
	if err != nil {
		return err
	}
	fresh := past.Results
	if stream != nil {
		if fresh, err = past.New(ctx, stream, a.session); err != nil {
			return err
		}
	}
	if !dryRun && len(fresh) > 0 {
		if err := a.sendHistory(ctx, fresh); err != nil {
			return err
		}
	}
	return a.showHistory(past, fresh, dryRun)
}

func (a *app) readHistory(ctx context.Context, source history.Source, path string) (*history.Past, error) {
	advance, finish := a.progress("Reading", -1)
	past, err := source.Read(ctx, path, advance)
	finish()
	if err != nil {
		return nil, cli.WithExit(exitInvalid, err)
	}
	noteSome(a, "skipped ", past.Faults)
	if len(past.Faults) > 0 && len(past.Results)+len(past.LeftOut) == 0 {
		return nil, cli.WithExit(exitInvalid, fmt.Errorf("nothing in %s could be read as %s", path, source.About))
	}
	return past, nil
}

func (a *app) sendHistory(ctx context.Context, results []event.Result) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	events := make([]client.Outgoing, len(results))
	for i, result := range results {
		events[i] = client.Outgoing{Session: a.session, Input: result}
	}
	advance, finish := a.progress("Storing", len(events))
	defer finish()
	receipts, err := c.PublishAll(ctx, events, advance)
	if stop, stopped := errors.AsType[*client.BulkError](err); stopped {
		err = fmt.Errorf("%s: %w", results[stop.Index].TaskID, stop.Err)
		if slices.ContainsFunc(receipts, func(r client.Receipt) bool { return r.Seq != 0 || r.Uncertain }) {
			return partlySentError{fmt.Errorf("%w; some results are stored: run it again to send the rest", err)}
		}
		return err
	}
	// A query waits for the worker to index all this. Otherwise the first task would, and might pass its deadline.
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	for late := true; late && ctx.Err() == nil; {
		_, failure := c.Get(ctx, a.session, event.Key{Kind: event.KindResult, ID: results[len(results)-1].TaskID})
		refusal, refused := errors.AsType[*client.QueryError](failure)
		late = refused && refusal.Code == http.StatusGatewayTimeout
	}
	return err
}

func (a *app) showHistory(past *history.Past, fresh []event.Result, dryRun bool) error {
	report := historyReport{
		SessionID: a.session, Stored: len(fresh), Unchanged: len(past.Results) - len(fresh), LeftOut: map[string]int{}, Unreadable: []string{},
	}
	for _, item := range past.LeftOut {
		report.LeftOut[item.Reason]++
	}
	for _, fault := range past.Faults {
		report.Unreadable = append(report.Unreadable, fault.Error())
	}
	var text strings.Builder
	verb := "Stored"
	if dryRun {
		verb = "Would store"
		report.Results = append([]event.Result{}, fresh...)
		var rows [][]any
		for _, item := range past.LeftOut {
			rows = append(rows, []any{"leave out", item.ID, item.Reason, item.Subject})
		}
		for _, result := range fresh {
			rows = append(rows, []any{"store", result.TaskID, result.Time.Format(time.DateOnly), result.Subject})
		}
		text.WriteString(table(rows))
	}
	fmt.Fprintf(&text, "%s %s in session %s; %d unchanged, %d unreadable, %d left out", verb, count(len(fresh), "result"), a.session,
		report.Unchanged, len(past.Faults), len(past.LeftOut))
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(report.LeftOut)) {
		reasons = append(reasons, fmt.Sprintf("%s: %d", reason, report.LeftOut[reason]))
	}
	if len(reasons) > 0 {
		fmt.Fprintf(&text, " (%s)", strings.Join(reasons, ", "))
	}
	return a.show(report, text.String()+".")
}
