package publisher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var errNotAnExport = errors.New("this is not a line that export wrote: publish other events with send")

type importReport struct {
	Imported    int `json:"imported"`
	AlreadyHeld int `json:"already_held"`
	// TasksLeftOut counts the tasks that were stored without being asked for again.
	TasksLeftOut int `json:"tasks_left_out"`
}

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Publish an export, into its own session or that of --session",
		Long: `Publish an export, into its own session or that of --session.

It is safe to repeat: what the session already holds, or holds in a newer version, is not sent.
Tasks are stored to be found, and are not run again, unless you give --tasks.`,
		Example: `  publisher export -s demo | publisher --nats nats://other:4222 import
  publisher import -s copy --tasks demo.jsonl`,
	}
	withTasks := command.Flags().Bool("tasks", false, "publish the tasks as new ones, which become ready and are run again")

	command.RunE = action(func(ctx context.Context, paths []string) error {
		entries, err := a.readBatch(paths, func(object textfile.Object) (client.Outgoing, error) { return a.parseExported(object, *withTasks) })
		if err != nil {
			return err
		}
		if len(entries) == 0 { // an export is never empty, so a pipe from one that failed must fail too
			return cli.WithExit(exitInvalid, errors.New("there is nothing to import: check that the export succeeded"))
		}
		fresh, err := a.notYetHeld(ctx, entries)
		if err != nil {
			return err
		}
		// A result that came after its task would end it, or stop the agent that had just claimed it.
		slices.SortStableFunc(fresh, func(a, b entry) int { return cmp.Compare(rankOf(a.Input), rankOf(b.Input)) })
		report := importReport{Imported: len(fresh), AlreadyHeld: len(entries) - len(fresh)}
		for _, e := range fresh {
			if k, _ := e.Input.(event.Knowledge); k.Kind == event.KindTask {
				report.TasksLeftOut++
			}
		}
		if _, err := a.sendBatch(ctx, fresh, func(int) string { return "import again to send the rest" }); err != nil {
			return err
		}
		return a.show(report, report.String())
	})
	return command
}

// rankOf puts the tasks that will run after all else.
func rankOf(input event.Input) int {
	if _, isTask := input.(event.Task); isTask {
		return 1
	}
	return 0
}

func (r importReport) String() string {
	text := fmt.Sprintf("Imported %s.", count(r.Imported, "event"))
	if r.AlreadyHeld > 0 {
		text += fmt.Sprintf(" The session already held %d.", r.AlreadyHeld)
	}
	if r.TasksLeftOut > 0 {
		text += fmt.Sprintf(" %s can be found, but will not be run again: --tasks does that.", count(r.TasksLeftOut, "task"))
	}
	return text
}

func (a *app) parseExported(object textfile.Object, asTasks bool) (client.Outgoing, error) {
	kind, session, body, ok := unwrap(object.Fields())
	if !ok || kind == subject.Forget || cmp.Or(a.session, session) == "" {
		return client.Outgoing{}, errNotAnExport
	}
	out, err := parseBody(kind, cmp.Or(a.session, session), body)
	if k, ok := out.Input.(event.Knowledge); ok && (k.ID == "" || k.Part > 0) {
		return client.Outgoing{}, errNotAnExport
	}
	if task, isTask := out.Input.(event.Task); isTask && !asTasks {
		stored, _ := time.Parse(time.RFC3339, textfile.String(object.Fields()["stored"])) // without it, the time is now
		out.Input = document.DefinitionOf(task, stored)
	}
	return out, err
}

// notYetHeld returns the entries that their sessions lack.
func (a *app) notYetHeld(ctx context.Context, entries []entry) ([]entry, error) {
	stream, err := a.openStream(ctx)
	if err != nil {
		return nil, err
	}
	sessions := map[string]holdings{}
	var fresh []entry
	for _, e := range entries {
		held, known := sessions[e.Session]
		if !known {
			events, err := readSnapshot(ctx, stream, e.Session)
			if err != nil {
				return nil, err
			}
			held = newHoldings(events)
			sessions[e.Session] = held
		}
		if !held.take(e.Input) {
			fresh = append(fresh, e)
		}
	}
	return fresh, nil
}

// holdings answers whether a session has an input already.
type holdings struct {
	copies map[[sha256.Size]byte]int
	times  map[event.Key]time.Time
	// results has the result that counts of each task, and published when each task was that an agent may run.
	results   map[string]event.Result
	published map[string]time.Time
}

func newHoldings(events []envelope) holdings {
	held := holdings{
		copies: map[[sha256.Size]byte]int{}, times: map[event.Key]time.Time{},
		results: map[string]event.Result{}, published: map[string]time.Time{},
	}
	for _, e := range events {
		if !e.imported {
			held.copies[fingerprint(e.Event.(event.Input))]++
		}
		switch input := e.Event.(type) {
		case event.Knowledge:
			held.times[event.Key{Kind: input.Kind, ID: input.ID}] = input.Time
		case event.Result:
			if document.Counts(input.Attempt, held.results[input.TaskID].Attempt) {
				held.results[input.TaskID] = input
			}
		case event.Task:
			if !e.imported {
				held.published[input.ID] = e.Stored
			}
			held.times[event.Key{Kind: event.KindTask, ID: input.ID}] = e.Stored
			held.copies[fingerprint(document.DefinitionOf(input, time.Time{}))]++
		}
	}
	return held
}

// take reports whether the session holds the input, or a newer version. Each stored copy answers once.
func (h holdings) take(input event.Input) bool {
	if sum := fingerprint(input); h.copies[sum] > 0 {
		h.copies[sum]--
		return true
	}
	switch input := input.(type) {
	case event.Knowledge:
		return !input.Time.IsZero() && h.times[event.Key{Kind: input.Kind, ID: input.ID}].After(input.Time)
	case event.Result:
		return !input.Time.IsZero() && h.isOutdated(input)
	}
	return false
}

// isOutdated reports whether a result would take the place of a later one, or end a task that was published after it. An
// earlier attempt does neither.
func (h holdings) isOutdated(result event.Result) bool {
	held, hasResult := h.results[result.TaskID]
	if hasResult && result.Attempt > 0 && !document.Counts(result.Attempt, held.Attempt) {
		return false
	}
	return held.Time.After(result.Time) || h.published[result.TaskID].After(result.Time)
}

// fingerprint is the same for two inputs that give the index the same, however they were written.
func fingerprint(input event.Input) [sha256.Size]byte {
	var essence any = withoutSession(input)
	// The zone is no part of a time here, as older exports have none.
	switch typed := essence.(type) {
	case event.Result:
		typed.Time, typed.Expires = typed.Time.UTC(), typed.Expires.UTC()
		essence = typed
	case event.Knowledge:
		typed.Time, typed.Expires = typed.Time.UTC(), typed.Expires.UTC()
		essence = typed
	}
	if task, ok := input.(event.Task); ok {
		essence = []any{task.ID, task.Subject, task.Description, task.Attempt}
	} else if k, _ := input.(event.Knowledge); k.Kind == event.KindTask {
		essence = []any{k.ID, k.Title, k.Content}
	}
	body, _ := json.Marshal(essence) // it was decoded from JSON
	return sha256.Sum256(body)
}
