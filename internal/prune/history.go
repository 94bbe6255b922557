package prune

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/internal/inbound"
	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// fileKinds are the kinds that a sync publishes. Replacing a document of one leaves no trace of the earlier version,
// as replacing a message would.
var fileKinds = []string{event.KindCode, event.KindContext, event.KindLearning}

func isFileKind(kind string) bool { return slices.Contains(fileKinds, kind) }

func isSynced(document event.Knowledge) bool {
	return document.Source == event.SourceSync && document.ID != "" && isFileKind(document.Kind)
}

// history is the sequences of one session's synced files, as far as they have been read.
type history struct {
	through    uint64
	current    map[event.Key][]uint64
	superseded []uint64
}

// read passes over events without a session in their subject: to miss one can only keep a version, never lose one.
func (h *history) read(ctx context.Context, stream *journal.Journal, session string, through uint64) error {
	if through <= h.through {
		return nil
	}
	subjects := stream.Namespace.Events([]string{subject.Knowledge, subject.Forget}, session)
	return stream.Scan(ctx, journal.Range{Subjects: subjects, After: h.through, Through: through}, func(record journal.Record) error {
		if input, fault := inbound.Parse(stream.Namespace, record); fault == nil {
			h.apply(record.Seq, input)
		}
		h.through = record.Seq
		return nil
	})
}

func (h *history) apply(seq uint64, input event.Input) {
	switch input := input.(type) {
	case event.Knowledge:
		key := event.Key{Kind: input.Kind, ID: input.ID}
		if input.Part == 0 {
			h.supersede(key)
		}
		if isSynced(input) {
			h.current[key] = append(h.current[key], seq)
		}
	case event.Forget:
		if input.All {
			for key := range h.current {
				h.supersede(key)
			}
		}
		for _, kind := range fileKinds {
			if input.Kind == "" || input.Kind == kind {
				h.supersede(event.Key{Kind: kind, ID: input.ID})
			}
		}
	}
}

func (h *history) supersede(key event.Key) {
	h.superseded = append(h.superseded, h.current[key]...)
	delete(h.current, key)
}
