package retention

import (
	"context"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// expiredNote holds the sequence up to which outputs have been purged, and not overwritten.
const expiredNote = "expired"

// expireOutputs removes old answers, but none that is still needed to recognise a redelivered input.
func (m *Manager) expireOutputs(ctx context.Context, before time.Time) error {
	through, err := m.answeredBefore(ctx, before)
	if err != nil {
		return err
	}
	notes := marks{answer.Tasks.Name: through, answer.Records.Name: through}
	removal := m.eraseThrough
	if !m.Journal.IsEmbedded() { // any other server overwrites too slowly
		removal = m.Journal.Purge
		notes[expiredNote] = through
	}
	for _, outputs := range append(m.Journal.Namespace.Events(subject.Outputs, ">"), answer.Fences(m.Journal.Namespace)) {
		oldest, found, err := m.Journal.Next(ctx, outputs, 0)
		if found && oldest.Seq <= through {
			err = m.remove(ctx, notes, func() error { return removal(ctx, outputs, through) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eraseThrough is [journal.Journal.Purge] that leaves no text where a later erasure could not reach it.
func (m *Manager) eraseThrough(ctx context.Context, filter string, through uint64) error {
	const pageEvents = 4096
	span := journal.Range{Subjects: []string{filter}, Through: through, HeadersOnly: true}
	for {
		var seqs []uint64
		err := m.Journal.Scan(ctx, span, func(record journal.Record) error {
			if len(seqs) == pageEvents {
				return journal.ErrStop
			}
			seqs = append(seqs, record.Seq)
			span.After = record.Seq
			return nil
		})
		isLastPage := !errors.Is(err, journal.ErrStop)
		if isLastPage && err != nil {
			return err
		}
		if err := m.Journal.Erase(ctx, "", expiredNote, seqs...); err != nil || isLastPage {
			return err
		}
	}
}

// answeredBefore returns a sequence up to which every input has been answered, and was stored before a time.
func (m *Manager) answeredBefore(ctx context.Context, before time.Time) (uint64, error) {
	through, err := m.Journal.SeqAt(ctx, before)
	for _, q := range []answer.Queue{answer.Tasks, answer.Records} {
		if err == nil {
			through, err = q.Finished(ctx, m.Journal, through)
		}
	}
	return through, err
}

// noteSweep removes the notes of finished erasures, and the markers that deleting them leaves, which would fill the bucket.
type noteSweep struct {
	journal *journal.Journal
	// The notes up to revision are those of the erasures up to seq.
	revision, seq uint64
}

func (s *noteSweep) run(ctx context.Context, _ time.Time) error {
	const notes = erasePrefix + "*"
	if s.revision == 0 {
		revision, err := s.journal.NotesRevision(ctx, notes)
		if err != nil || revision == 0 {
			return err
		}
		tail, err := s.journal.Tail(ctx)
		if err != nil {
			return err
		}
		s.revision, s.seq = revision, tail.Seq
	}
	finished, err := answer.Records.Finished(ctx, s.journal, s.seq)
	if err != nil || finished < s.seq {
		return err
	}
	revision := s.revision
	s.revision = 0
	return s.journal.PurgeNotes(ctx, notes, revision)
}
