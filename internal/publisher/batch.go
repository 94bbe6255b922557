package publisher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
)

// maxRemarks bounds the faults and warnings that are printed for one batch.
const maxRemarks = 20

// partlySentError is a failure after which something may be stored.
type partlySentError struct{ error }

func (e partlySentError) Unwrap() error { return e.error }

// entry is an event from a file.
type entry struct {
	client.Outgoing
	file string
	line int
	// unused names the fields of its object that no brief will show.
	unused []string
}

func (e entry) place() string { return fmt.Sprintf("%s, line %d", e.file, e.line) }

// readBatch reads and checks every object of some files, or of standard input if there are none.
func (a *app) readBatch(paths []string, parse func(textfile.Object) (client.Outgoing, error)) ([]entry, error) {
	if len(paths) == 0 {
		if cli.IsTerminal(a.stdin) {
			return nil, cli.Usagef("name a file, or pipe events to standard input")
		}
		paths = []string{"-"}
	}
	var entries []entry
	var faults []error
	for _, path := range paths {
		file, err := a.readFile(path)
		var objects []textfile.Object
		if err == nil {
			objects, err = file.Objects()
		}
		if err != nil {
			return nil, fmt.Errorf("%w; nothing was sent", err)
		}
		if len(objects) == 0 {
			a.note("%s holds no events", file.Name)
		}
		for _, object := range objects {
			out, err := parse(object)
			if err != nil {
				faults = append(faults, file.Errorf(object.Line, "%w", err))
			}
			out.Traceparent = os.Getenv(traceVariable)
			entries = append(entries, entry{out, file.Name, object.Line, unusedFields(object, out.Input)})
		}
	}
	if len(faults) == 0 {
		a.noteIgnoredFields(entries)
		return entries, nil
	}
	if len(faults) == 1 {
		return nil, fmt.Errorf("%w; nothing was sent", faults[0])
	}
	noteSome(a, "", faults)
	return nil, cli.WithExit(exitInvalid, fmt.Errorf("%d of %d events are invalid; nothing was sent", len(faults), len(entries)))
}

// parseBody checks a body as a worker will. Without a session, the body must name one.
func parseBody(kind, session string, body []byte) (client.Outgoing, error) {
	input, refusal := inbound.ParseBody(kind, session, body)
	if refusal == nil {
		return client.Outgoing{Session: session, Input: input}, nil
	}
	if session == "" && inbound.LacksSession(kind, body) {
		refusal.Message = "session_id is missing: add it, or give --session"
	}
	return client.Outgoing{}, refusal
}

// inputKind reads a type of input, such as task or task.created, and returns its subject token or "".
func inputKind(name string) string {
	switch name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "task."); name {
	case "task":
		return subject.Created
	case subject.Created, subject.Result, subject.Knowledge, subject.Forget:
		return name
	}
	return ""
}

// unwrap reads an object in the form of an [envelope].
func unwrap(found map[string]json.RawMessage) (kind, session string, body []byte, ok bool) {
	kind, body = inputKind(textfile.String(found["type"])), found["event"]
	return kind, textfile.String(found["session"]), body, kind != "" && len(body) > 0 && body[0] == '{'
}

// sendBatch publishes entries in order. If it stops, its error says exactly what is stored;
// advice is given the number of entries before the first that is not.
func (a *app) sendBatch(ctx context.Context, entries []entry, advice func(done int) string) ([]client.Receipt, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	events := make([]client.Outgoing, len(entries))
	for i, e := range entries {
		events[i] = e.Outgoing
	}
	advance, finish := a.progress("Sending", len(events))
	receipts, err := c.PublishAll(ctx, events, advance)
	finish()
	stop, stopped := errors.AsType[*client.BulkError](err)
	if !stopped {
		return receipts, err
	}
	err = fmt.Errorf("%s: %w", entries[stop.Index].place(), stop.Err)
	done := 0
	for done < len(receipts) && receipts[done].Seq != 0 {
		done++
	}
	also := places(entries[done:], receipts[done:], func(r client.Receipt) bool { return r.Seq != 0 })
	maybe := places(entries[done:], receipts[done:], func(r client.Receipt) bool { return r.Uncertain })
	if done == 0 && also == "" && maybe == "" {
		return nil, fmt.Errorf("%w; nothing was sent", err)
	}
	report := fmt.Sprintf("the first %d of %d events are stored", done, len(entries))
	if also != "" {
		report += ", and also " + also
	}
	if maybe != "" {
		report += "; unconfirmed, and perhaps stored: " + maybe
	}
	return nil, partlySentError{fmt.Errorf("%w; %s; %s", err, report, advice(done))}
}

// places lists the lines of the entries whose receipts match, as in "a.jsonl line 3-7, 9".
func places(entries []entry, receipts []client.Receipt, matches func(client.Receipt) bool) string {
	var runs []string
	file := ""
	for first := 0; first < len(entries); first++ {
		if !matches(receipts[first]) {
			continue
		}
		last := first
		for last+1 < len(entries) && matches(receipts[last+1]) && entries[last+1].file == entries[first].file {
			last++
		}
		run := strconv.Itoa(entries[first].line)
		if last > first {
			run += "-" + strconv.Itoa(entries[last].line)
		}
		if entries[first].file != file {
			file = entries[first].file
			run = file + " line " + run
		}
		runs, first = append(runs, run), last
	}
	return strings.Join(runs, ", ")
}
