package prune

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// fileKinds are the kinds that a sync publishes. Replacing a document of one leaves no trace of the earlier version,
// as replacing a message would.
var fileKinds = []string{event.KindCode, event.KindContext, event.KindLearning}

func isFileKind(kind string) bool { return slices.Contains(fileKinds, kind) }

func isSynced(file event.Knowledge) bool {
	return file.Source == event.SourceSync && file.ID != "" && isFileKind(file.Kind)
}

// history is the sequences of one session's synced files, as far as they have been read.
type history struct {
	through    uint64
	current    document.Table[[]uint64]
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
	for _, seqs := range h.current.Remove(document.Removes(seq, input)) {
		h.superseded = append(h.superseded, seqs...)
	}
	if file, _ := input.(event.Knowledge); isSynced(file) {
		h.current.Put(event.Key{Kind: file.Kind, ID: file.ID}, append(h.current[file.Kind][file.ID], seq))
	}
}
