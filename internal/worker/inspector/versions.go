package inspector

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/replay"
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

// addVersions says of each row whether its document has changed, and what a failed result made of its task.
func (i *inspector) addVersions(ctx context.Context, lists ...[]hitRow) {
	stream, err := i.openStream(ctx)
	if err != nil {
		return // the page is of use without it
	}
	for _, rows := range lists {
		for n, row := range rows {
			if row.briefedAt != 0 && row.Now != nil {
				rows[n].Changed = i.hasChanged(ctx, stream, row, row.Now.Seq)
			}
			if row.Failed && row.Now != nil && row.Via != viaAttempt {
				rows[n].Title = row.Now.Title // a brief's own title calls every such task failed
			}
			if row.Failed {
				rows[n].State, _ = i.failureAt(ctx, stream, row.Session, row.Seq)
			}
		}
	}
}

// failureAt returns the state that a failed result gives its task, as the graph names it, and what it says went wrong.
func (i *inspector) failureAt(ctx context.Context, stream *journal.Journal, id string, seq uint64) (state, cause string) {
	record, _, _ := stream.At(ctx, seq)
	result, isStored := i.inputOf(record, id).(event.Result)
	if !isStored {
		return event.StateFailed, ""
	}
	return session.OutcomeOf(result).String(), redactedLine(cmp.Or(result.Error, result.Output, result.Status))
}

// hasChanged compares the version that a row names with a later one, which may only repeat it. A brief of an earlier release has
// only its own sequence to go by.
func (i *inspector) hasChanged(ctx context.Context, stream *journal.Journal, row hitRow, current uint64) bool {
	if row.Seq == 0 {
		return current > row.briefedAt
	}
	if row.Seq == current {
		return false
	}
	var texts [2][]byte
	for n, seq := range []uint64{row.Seq, current} {
		version, err := replay.Version(ctx, i.replayConfig(stream, row.Session), row.key(), seq)
		if err != nil {
			return true
		}
		version.Seq = 0
		version.Time = time.Time{}
		texts[n], _ = json.Marshal(version) // it holds nothing that fails to encode
	}
	return !bytes.Equal(texts[0], texts[1])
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
