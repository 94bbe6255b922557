package inspector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// forgetting is a forget that named a document.
type forgetting struct {
	event.Forget
	At journal.Position
}

// lastForget returns the newest forget of a document, or nil if it finds none. A key without a kind stands for every kind.
func (i *inspector) lastForget(ctx context.Context, session string, key event.Key) (last *forgetting) {
	stream, err := i.openStream(ctx)
	if err != nil {
		return nil
	}
	for _, filter := range []string{i.Namespace.Event(subject.Forget, session), i.Namespace.Event(subject.Forget, "")} {
		forgets := walk{stream: stream, filter: filter}
		_, _ = forgets.backwards(ctx, 0, func(record journal.Record) bool { // the page is of use without it
			forget, ok := i.inputOf(record, session).(event.Forget)
			ok = ok && document.Forgets(forget).Names(event.Key{Kind: cmp.Or(key.Kind, forget.Kind), ID: key.ID})
			if ok && (last == nil || record.Seq > last.At.Seq) {
				last = &forgetting{forget, record.Position}
			}
			return !ok
		})
	}
	return last
}

// inputOf returns nil for anything but a valid input of the session.
func (i *inspector) inputOf(record journal.Record, session string) event.Input {
	e := inbound.Read(i.Namespace, record)
	if e.Session != session || !slices.Contains(subject.Inputs, e.Kind) {
		return nil
	}
	input, _ := e.Input()
	return input
}

// version is a document as one event stored it, with secrets redacted as in an index.
type version struct {
	event.Document
	Stored time.Time
}

// versionAt returns nil if the stream has no such event, or it is not the document's.
func (i *inspector) versionAt(ctx context.Context, stream *journal.Journal, session string, key event.Key, seq uint64) (*version, error) {
	record, _, err := stream.At(ctx, seq)
	input := i.inputOf(record, session)
	if made, _ := document.KeyOf(seq, input); made != key {
		return nil, err
	}
	d := event.Document{Seq: seq}
	switch input := input.(type) {
	case event.Knowledge:
		d.Part, d.Title, d.Content = input.Part, input.Title, document.Text(event.Document{Knowledge: input})
	case event.Task:
		d.Title, d.Content, d.Attempt = input.Subject, input.Description, input.Attempt
	case event.Result:
		d.Title, d.Content, d.Status, d.Failed, d.Attempt = input.Subject, input.Output, input.Status, input.Failed(), input.Attempt
		if input.Error != "" && d.Content != "" {
			d.Content += "\n"
		}
		d.Content += input.Error
	}
	d.Title, d.Content, d.Status = scrub.Secrets(d.Title), scrub.Secrets(d.Content), scrub.Secrets(d.Status)
	return &version{d, record.Time}, nil
}

// resultOf returns the sequence of the first result that answers a brief, or 0.
func (i *inspector) resultOf(ctx context.Context, stream *journal.Journal, brief storedBrief) (seq uint64, err error) {
	state := session.New(0)
	state.Apply(event.Position{Seq: brief.Brief.Seq}, brief.Task)
	kinds := []string{subject.Created, subject.Result}
	span := journal.Range{Subjects: append(i.Namespace.Events(kinds, brief.Session), i.Namespace.Events(kinds, "")...), After: brief.Brief.Seq}
	err = stream.Scan(ctx, span, func(record journal.Record) error {
		input := i.inputOf(record, brief.Session)
		state.Apply(record.Position, input)
		if result, _ := state.Resolve(record.Seq, input).(event.Result); result.TaskID == brief.ID && result.Attempt == max(brief.Attempt, 1) {
			seq = record.Seq
			return journal.ErrStop
		}
		return nil
	})
	if errors.Is(err, journal.ErrStop) {
		return seq, nil
	}
	return 0, err
}
