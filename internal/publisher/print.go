package publisher

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// show prints a value as JSON with --json, and otherwise the text.
func (a *app) show(v any, text string) error {
	if a.asJSON {
		return a.printJSON(v)
	}
	_, err := fmt.Fprintln(a.stdout, cli.Printable(strings.TrimRight(text, "\n")))
	return err
}

// printJSON prints one line. JSON allows some characters that steer a terminal, so they are escaped too.
func (a *app) printJSON(v any) error {
	encoded, err := plainjson.Marshal(v)
	if err != nil {
		return err
	}
	var safe bytes.Buffer
	for _, r := range string(encoded) + "\n" {
		if cli.Steers(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err = safe.WriteTo(a.stdout)
	return err
}

// printLines prints each value as a line of JSON.
func printLines[T any](a *app, values []T) error {
	for _, value := range values {
		if err := a.printJSON(value); err != nil {
			return err
		}
	}
	return nil
}

// printVerbatim prints text unchanged to a file or a pipe, and made safe to a terminal.
func (a *app) printVerbatim(text string) error {
	if cli.IsTerminal(a.stdout) {
		text = cli.Printable(strings.TrimSuffix(text, "\n")) + "\n"
	}
	_, err := fmt.Fprint(a.stdout, text)
	return err
}

// note prints a remark that is no part of the result.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.stderr, "publisher:", cli.Line(fmt.Sprintf(format, args...)))
}

// noteSome prints the first of many remarks, and counts the rest.
func noteSome[T any](a *app, prefix string, remarks []T) {
	for _, remark := range remarks[:min(len(remarks), maxRemarks)] {
		a.note("%s%v", prefix, remark)
	}
	if len(remarks) > maxRemarks {
		a.note("and %d more", len(remarks)-maxRemarks)
	}
}

func (a *app) noteWarnings(warnings []event.Warning) {
	if a.asJSON {
		return // they are in the output
	}
	for _, warning := range warnings {
		a.note("warning: %s", warning.Message)
	}
}

// progress returns a function that moves a bar, and one that removes it. Only long work on a terminal shows one.
// A total of -1 is unknown.
func (a *app) progress(label string, total int) (set func(done int), finish func()) {
	const patience = 300 * time.Millisecond
	started := time.Now()
	bar := progressbar.NewOptions(cmp.Or(total, 1),
		progressbar.OptionSetWriter(a.stderr),
		progressbar.OptionSetVisibility(cli.IsTerminal(a.stderr)),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // or it would draw itself
		progressbar.OptionClearOnFinish(),
	)
	set = func(done int) {
		if time.Since(started) > patience {
			_ = bar.Set(done) // a bar that cannot be drawn is no failure
		}
	}
	return set, func() { _ = bar.Clear() }
}

// table aligns rows of cells, each on one line.
func table(rows [][]any) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cli.Line(fmt.Sprint(cell))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a strings.Builder does not fail
	return out.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func describeHit(hit event.Hit) string {
	name := hit.ID
	if hit.Path != "" {
		name = fmt.Sprintf("%s:%d-%d", hit.Path, hit.StartLine, hit.EndLine)
	}
	if hit.Scope != "" {
		name += " in " + hit.Scope
	}
	if hit.Title != "" && hit.Title != hit.ID {
		name += ": " + hit.Title
	}
	if len(hit.Supersedes) > 0 {
		name += " (supersedes " + strings.Join(hit.Supersedes, ", ") + ")"
	}
	return cli.Line(fmt.Sprintf("%.2f %s %s", hit.Score, hit.Kind, name))
}

func describeDropped(dropped []event.Dropped) string {
	var out strings.Builder
	for _, miss := range dropped {
		fmt.Fprintf(&out, "dropped (%s): %s\n", cli.Line(miss.Reason), describeHit(miss.Hit))
	}
	return out.String()
}
