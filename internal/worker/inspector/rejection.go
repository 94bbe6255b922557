package inspector

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const shownInputRunes = 20_000

type rejectionRow struct {
	event.Rejected
	At journal.Position
	// Session is empty if the input named no usable one.
	Session string
}

// readRejection returns false for any other event.
func (i *inspector) readRejection(record journal.Record) (rejectionRow, bool) {
	_, session := i.Namespace.Split(record.Subject)
	row := rejectionRow{At: record.Position}
	if session != subject.NoSession {
		row.Session = session
	}
	ok := record.Subject == i.Namespace.Event(subject.Rejected, session) && json.Unmarshal(record.Data, &row.Rejected) == nil
	row.Message = scrub.Secrets(row.Message)
	return row, ok
}

// rejectionsOf visits the newest rejections of a session, or with "*" of all.
func (i *inspector) rejectionsOf(ctx context.Context, stream *journal.Journal, session string, visit func(rejectionRow)) error {
	rejections := walk{stream: stream, filter: i.Namespace.Event(subject.Rejected, session)}
	_, err := rejections.backwards(ctx, 0, func(record journal.Record) bool {
		if row, ok := i.readRejection(record); ok {
			visit(row)
		}
		return true
	})
	return err
}

type rejectionPage struct {
	rejectionRow
	// Retained says that the stream still has the input.
	Retained bool
	Input    string
}

func (p rejectionPage) searchBox() searchBox { return searchBox{Session: p.Session} }

func (i *inspector) rejection(r *http.Request) (any, error) {
	seq, err := seqParameter(r, "seq")
	if err != nil {
		return nil, err
	} else if seq == 0 {
		return nil, badRequest("Name a rejection by its sequence, or choose one from the overview.")
	}
	stream, err := i.openStream(r.Context())
	if err != nil {
		return nil, err
	}
	record, _, err := stream.At(r.Context(), seq)
	if err != nil {
		return nil, err
	}
	row, ok := i.readRejection(record)
	if !ok || row.Seq == 0 {
		return nil, notFound("The stream holds no such rejection. It may have expired, or been erased.")
	}
	page := rejectionPage{rejectionRow: row}
	input, found, err := stream.At(r.Context(), row.Seq)
	// A stream that a user made may hold other namespaces too.
	if found && input.Subject == row.Subject && strings.HasPrefix(input.Subject, i.Namespace.Event("", "")) {
		page.Retained, page.Input = true, shorten(shownInputRunes, scrub.Secrets(strings.ToValidUTF8(string(input.Data), "\uFFFD")))
	}
	return page, err
}
