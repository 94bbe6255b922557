package waiting

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const (
	checkpointNote = "waiting"
	// A checkpoint is written this often, if the stream has grown by so many events.
	checkpointEvery  = time.Minute
	checkpointEvents = 1000
	writePatience    = time.Second
)

// checkpoint lists the tasks up to a sequence that ask to wait and have no answer. It is the same for every shard.
type checkpoint struct {
	Through uint64 `json:"through"`
	// Tasks holds their sequences in order, each as a varint of its distance from the one before.
	Tasks []byte `json:"tasks"`
	// Tail and TailTime place the newest event when it was made. A restored stream does not pass through there.
	Tail     uint64    `json:"tail"`
	TailTime time.Time `json:"tail_time"`
}

func packSeqs(sorted []uint64) (packed []byte) {
	var previous uint64
	for _, seq := range sorted {
		packed = binary.AppendUvarint(packed, seq-previous)
		previous = seq
	}
	return packed
}

func (c *checkpoint) seqs() (sorted []uint64) {
	var previous uint64
	for packed := c.Tasks; ; {
		distance, size := binary.Uvarint(packed)
		if size <= 0 {
			return sorted
		}
		previous += distance
		packed = packed[size:]
		sorted = append(sorted, previous)
	}
}

// readCheckpoint returns nil if there is none. For one that is of another history of the stream, it returns an empty one.
func (t *Tracker) readCheckpoint(ctx context.Context) (stored *checkpoint, err error) {
	if err := t.journal.Note(ctx, checkpointNote, &stored); err != nil || stored == nil {
		return nil, err
	}
	if err = t.verify(ctx, stored); errors.Is(err, journal.ErrReplaced) {
		return &checkpoint{}, nil
	}
	return stored, err
}

func (t *Tracker) verify(ctx context.Context, c *checkpoint) error {
	return t.journal.Verify(ctx, journal.Position{Seq: c.Tail, Time: c.TailTime})
}

func (t *Tracker) mergeCheckpoint(ctx context.Context) error {
	stored, err := t.readCheckpoint(ctx)
	if err != nil || stored == nil {
		return err
	}
	t.saved = stored.Through
	if stored.Through <= t.known {
		return nil
	}
	unanswered := stored.seqs()
	for _, seq := range t.seqs(stored.Through) {
		if _, listed := slices.BinarySearch(unanswered, seq); !listed {
			t.dismiss(seq)
		}
	}
	return nil
}

// Checkpoint notes which tasks have been answered by now. It must come before answers are removed from the stream.
func (t *Tracker) Checkpoint(ctx context.Context) error {
	asked, err := t.journal.Tail(ctx)
	if err != nil || t.journal.Adopted {
		return err
	}
	return t.whileReading(ctx, func() error {
		if t.saved >= asked.Seq {
			return nil
		}
		return t.writeCheckpoint(ctx)
	})
}

// keepCheckpoint bounds what a starting worker has to read.
func (t *Tracker) keepCheckpoint(ctx context.Context) error {
	return t.whileReading(ctx, func() error {
		if t.journal.Adopted || time.Since(t.savedAt) < checkpointEvery || t.config.Sessions.Position().Seq < t.saved+checkpointEvents {
			return nil
		}
		t.savedAt = time.Now()
		return t.writeCheckpoint(ctx)
	})
}

func (t *Tracker) writeCheckpoint(ctx context.Context) error {
	if err := t.readAnswers(ctx); err != nil {
		return err
	}
	seqs := t.seqs(t.scanned)
	tail, err := t.journal.Tail(ctx) // after the list, which leaves out what this worker has answered meanwhile
	if err != nil {
		return err
	}
	own := checkpoint{Through: t.scanned, Tasks: packSeqs(seqs), Tail: tail.Seq, TailTime: tail.Time}
	return retry.For(ctx, writePatience, func() error { // another worker may write at the same moment
		var stored checkpoint
		err := t.journal.UpdateNote(ctx, checkpointNote, &stored, func() {
			if stored.Through <= own.Through || errors.Is(t.verify(ctx, &stored), journal.ErrReplaced) {
				stored = own
			}
		})
		if err == nil {
			t.saved = own.Through
		}
		return err
	})
}

// ensureCheckpoint comes before the first waiting task is acknowledged. In a stream without a checkpoint no task has been
// held back, so a starting worker takes those from before the last removal of answers for answered.
func (t *Tracker) ensureCheckpoint(ctx context.Context) {
	t.checkpointed.Do(func() {
		stored, err := t.readCheckpoint(ctx)
		if stored == nil || stored.Through == 0 {
			err = t.Checkpoint(ctx)
		}
		if err != nil && ctx.Err() == nil { // the task still waits; without the bucket, no answer is removed either
			t.config.Logger.Warn("could not note which tasks wait", "error", err)
		}
	})
}
