package retention

import (
	"context"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// expiredNote holds the sequence up to which outputs have been purged.
const expiredNote = "expired"

// expireOutputs purges old answers, but none that is still needed to recognise a redelivered input.
func (k *Keeper) expireOutputs(ctx context.Context, before time.Time) error {
	through, err := k.answeredBefore(ctx, before)
	if err != nil {
		return err
	}
	note := func() error {
		return errors.Join(k.noteFinished(ctx, through, answer.Tasks, answer.Records), k.raiseNote(ctx, expiredNote, through))
	}
	for _, outputs := range append(k.Journal.Namespace.Events(subject.Outputs, ">"), answer.Fences(k.Journal.Namespace)) {
		oldest, found, err := k.Journal.Next(ctx, outputs, 0)
		if found && oldest.Seq <= through {
			err = removeNoted(note, func() error { return k.Journal.Purge(ctx, outputs, through) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// answeredBefore returns a sequence up to which every input has been answered, and was stored before a time.
func (k *Keeper) answeredBefore(ctx context.Context, before time.Time) (uint64, error) {
	through, err := k.Journal.SeqAt(ctx, before)
	for _, q := range []answer.Queue{answer.Tasks, answer.Records} {
		if err == nil {
			through, err = q.Finished(ctx, k.Journal, through)
		}
	}
	return through, err
}

// noteFinished must come before answers are removed from the stream.
func (k *Keeper) noteFinished(ctx context.Context, through uint64, queues ...answer.Queue) (err error) {
	if k.BeforeRemoval != nil {
		err = k.BeforeRemoval(ctx)
	}
	for _, q := range queues {
		if err == nil {
			err = q.NoteFinished(ctx, k.Journal, through)
		}
	}
	return err
}

func (k *Keeper) raiseNote(ctx context.Context, name string, seq uint64) error {
	var noted uint64
	return k.Journal.UpdateNote(ctx, name, &noted, func() { noted = max(noted, seq) })
}

// removeNoted notes a removal and makes it. A full account refuses notes too, so there the note has to come second.
func removeNoted(note, remove func() error) error {
	refusal := note()
	if err := unlessOutOfRoom(refusal); err != nil {
		return err
	}
	if err := remove(); err != nil || refusal == nil {
		return err
	}
	return unlessOutOfRoom(note())
}

func unlessOutOfRoom(err error) error {
	if journal.IsOutOfRoom(err) {
		return nil
	}
	return err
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
