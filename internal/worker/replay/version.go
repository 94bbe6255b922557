package replay

import (
	"context"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Version returns a document of config.Session as an index held it after the event at a sequence, with all its parts. It returns
// [search.ErrNotFound] if the log has no such event of the document.
func Version(ctx context.Context, config Config, key event.Key, seq uint64) (event.Document, error) {
	stream := config.Journal
	record, _, err := stream.At(ctx, seq)
	if err != nil {
		return event.Document{}, err
	}
	last := inbound.Read(stream.Namespace, record)
	input, _ := last.Input()
	if made, _ := document.KeyOf(seq, input); made != key || last.Session != config.Session {
		return event.Document{}, search.ErrNotFound
	}
	sessions := []string{config.Session}
	e, err := openEngine(config, sessions)
	if err != nil {
		return event.Document{}, err
	}
	defer e.close()
	if part, _ := input.(event.Knowledge); part.Part == 0 {
		err = e.apply(last)
	} else {
		span := journal.Range{Subjects: subjectsOf(stream.Namespace, []string{subject.Knowledge, subject.Forget}, sessions), Through: seq}
		err = stream.Scan(ctx, span, func(record journal.Record) error {
			earlier := inbound.Read(stream.Namespace, record)
			if part, _ := inbound.As[event.Knowledge](earlier); earlier.Session == config.Session && (part.ID == key.ID || earlier.Kind == subject.Forget) {
				return e.apply(earlier)
			}
			return nil
		})
	}
	if err != nil {
		return event.Document{}, err
	}
	return e.indexes[config.Session].Get(ctx, key)
}
