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
	"github.com/taskbrief/taskbrief/internal/lists"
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
	// Withdrawn counts the results that were taken back, as their work was not done after all.
	Withdrawn int `json:"withdrawn"`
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
Secrets are redacted. Without --session, it uses the own session of PATH's repository.`,
		Example: `  publisher history git --dry-run .
  publisher history backlog -s shop ~/src/shop
  publisher history claude`,
		Args:      cobra.RangeArgs(1, 2),
		ValidArgs: names,
	}
	dryRun := command.Flags().Bool("dry-run", false, "list what would be stored and left out, but send nothing")
	restore := command.Flags().Bool("restore", false, "also send what was forgotten or erased")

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
			a.session = a.sessionOf(project.Find(path))
		}
		if err := a.needSession(); err != nil {
			return err
		}
		return a.runHistory(ctx, source, path, *dryRun, *restore)
	})
	return command
}

func (a *app) runHistory(ctx context.Context, source history.Source, path string, dryRun, restore bool) error {
	stream, err := a.openStream(ctx)
	if dryRun && (cli.ExitCode(err) == cli.ExitUnavailable || errors.Is(err, client.ErrNoStream)) {
		a.note("no server says what the session holds, so everything counts as new")
	} else if err != nil {
		return err
	}
	stored, err := a.readStored(ctx, stream)
	if err != nil {
		return err
	}
	if restore {
		stored.Forgets = history.Forgets{}
	}
	past, report, err := a.storeHistory(ctx, source, path, stored, dryRun)
	if err != nil {
		return err
	}
	return a.showHistory(past, report, dryRun)
}

// storeHistory reads a source, and sends what the session lacks.
func (a *app) storeHistory(ctx context.Context, source history.Source, path string, stored *history.Stored, dryRun bool) (*history.Past, historyReport, error) {
	advance, finish := a.progress("Reading "+source.About, -1)
	past, err := source.Read(ctx, path, stored, advance)
	finish()
	if err != nil {
		return nil, historyReport{}, cli.WithExit(exitInvalid, err)
	}
	noteSome(a, "skipped ", past.Faults)
	noteSome(a, "", past.Notes)
	if len(past.Faults) > 0 && len(past.Results)+len(past.LeftOut) == 0 {
		return nil, historyReport{}, cli.WithExit(exitInvalid, fmt.Errorf("nothing in %s could be read as %s", path, source.About))
	}
	fresh := past.New()
	for _, id := range past.Leaked(fresh) {
		a.note("result %s was stored with a secret, which the stream keeps until you run: publisher forget --erase -s %s %[1]s", id, a.session)
	}
	report := historyReport{
		SessionID: a.session, Stored: len(fresh), Unchanged: len(past.Results) - len(fresh), Withdrawn: len(past.Withdrawn),
		LeftOut: map[string]int{}, Unreadable: []string{},
	}
	for _, item := range past.LeftOut {
		report.LeftOut[item.Reason]++
	}
	for _, fault := range past.Faults {
		report.Unreadable = append(report.Unreadable, fault.Error())
	}
	if dryRun {
		report.Results = lists.OrEmpty(fresh)
		return past, report, nil
	}
	return past, report, a.sendHistory(ctx, past.Withdrawn, fresh)
}

func (a *app) sendHistory(ctx context.Context, withdrawn []string, results []event.Result) error {
	c, err := a.connect()
	if err != nil || len(withdrawn)+len(results) == 0 {
		return err
	}
	var events []client.Outgoing
	ids := slices.Clone(withdrawn)
	for _, id := range withdrawn {
		events = append(events, history.Withdrawal(a.session, id))
	}
	for _, result := range results {
		events = append(events, client.Outgoing{Session: a.session, Input: result})
		ids = append(ids, result.TaskID)
	}
	advance, finish := a.progress("Storing", len(events))
	defer finish()
	receipts, err := c.PublishAll(ctx, events, advance)
	if stop, stopped := errors.AsType[*client.BulkError](err); stopped {
		err = fmt.Errorf("%s: %w", ids[stop.Index], stop.Err)
		if slices.ContainsFunc(receipts, func(r client.Receipt) bool { return r.Seq != 0 || r.Uncertain }) {
			return partlySentError{fmt.Errorf("%w; some results are stored: run it again to send the rest", err)}
		}
		return err
	}
	a.awaitIndexed(ctx, c, event.Key{Kind: event.KindResult, ID: ids[len(ids)-1]})
	return err
}

// awaitIndexed lets a query wait for the worker to index all that was sent. Otherwise the first task would.
func (a *app) awaitIndexed(ctx context.Context, c *client.Client, last event.Key) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	for late := true; late && ctx.Err() == nil; {
		_, failure := c.Get(ctx, a.session, last)
		refusal, refused := errors.AsType[*client.QueryError](failure)
		late = refused && refusal.Code == http.StatusGatewayTimeout
	}
}

func (a *app) showHistory(past *history.Past, report historyReport, dryRun bool) error {
	var text strings.Builder
	verb := "Stored"
	if dryRun {
		verb = "Would store"
		var rows [][]any
		for _, item := range past.LeftOut {
			rows = append(rows, []any{"leave out", item.ID, item.Reason, item.Subject})
		}
		for _, id := range past.Withdrawn {
			rows = append(rows, []any{"withdraw", id})
		}
		for _, result := range report.Results {
			rows = append(rows, []any{"store", result.TaskID, result.Time.Format(time.DateOnly), result.Subject})
		}
		text.WriteString(table(rows))
	}
	fmt.Fprintf(&text, "%s %s in session %s; %d unchanged, %d unreadable, %d left out", verb, count(report.Stored, "result"), a.session,
		report.Unchanged, len(past.Faults), len(past.LeftOut))
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(report.LeftOut)) {
		reasons = append(reasons, fmt.Sprintf("%s: %d", reason, report.LeftOut[reason]))
	}
	if len(reasons) > 0 {
		fmt.Fprintf(&text, " (%s)", strings.Join(reasons, ", "))
	}
	if report.Withdrawn > 0 {
		fmt.Fprintf(&text, "; %d withdrawn", report.Withdrawn)
	}
	return a.show(report, text.String()+".")
}
