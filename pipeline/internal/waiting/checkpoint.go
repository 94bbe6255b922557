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
		packed, previous = binary.AppendUvarint(packed, seq-previous), seq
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
		previous, packed = previous+distance, packed[size:]
		sorted = append(sorted, previous)
	}
}

// readCheckpoint returns nil if there is none. For one that is of another history of the stream, it returns an empty one.
func (r *Room) readCheckpoint(ctx context.Context) (stored *checkpoint, err error) {
	if err := r.Journal.Note(ctx, checkpointNote, &stored); err != nil || stored == nil {
		return nil, err
	}
	if err = r.verify(ctx, stored); errors.Is(err, journal.ErrReplaced) {
		return &checkpoint{}, nil
	}
	return stored, err
}

func (r *Room) verify(ctx context.Context, c *checkpoint) error {
	return r.Journal.Verify(ctx, journal.Position{Seq: c.Tail, Time: c.TailTime})
}

func (r *Room) mergeCheckpoint(ctx context.Context) error {
	stored, err := r.readCheckpoint(ctx)
	if err != nil || stored == nil {
		return err
	}
	if r.saved = stored.Through; stored.Through <= r.known {
		return nil
	}
	unanswered := stored.seqs()
	r.mu.Lock()
	defer r.mu.Unlock()
	for seq := range r.tasks {
		if _, listed := slices.BinarySearch(unanswered, seq); !listed && seq <= stored.Through {
			r.dismiss(seq)
		}
	}
	return nil
}

// Checkpoint notes which tasks have been answered by now. It must come before answers are removed from the stream.
func (r *Room) Checkpoint(ctx context.Context) error {
	asked, err := r.Journal.Tail(ctx)
	if err != nil || r.Journal.Adopted {
		return err
	}
	return r.whileReading(ctx, func() error {
		if r.saved >= asked.Seq {
			return nil
		}
		return r.writeCheckpoint(ctx)
	})
}

// keepCheckpoint bounds what a starting worker has to read.
func (r *Room) keepCheckpoint(ctx context.Context) error {
	return r.whileReading(ctx, func() error {
		if r.Journal.Adopted || time.Since(r.savedAt) < checkpointEvery || r.Sessions.Position().Seq < r.saved+checkpointEvents {
			return nil
		}
		r.savedAt = time.Now()
		return r.writeCheckpoint(ctx)
	})
}

func (r *Room) writeCheckpoint(ctx context.Context) error {
	if err := r.readAnswers(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	seqs := make([]uint64, 0, len(r.tasks))
	for seq := range r.tasks {
		if seq <= r.scanned {
			seqs = append(seqs, seq)
		}
	}
	r.mu.Unlock()
	slices.Sort(seqs)
	tail, err := r.Journal.Tail(ctx) // after the list, which leaves out what this worker has answered meanwhile
	if err != nil {
		return err
	}
	own := checkpoint{Through: r.scanned, Tasks: packSeqs(seqs), Tail: tail.Seq, TailTime: tail.Time}
	return retry.For(ctx, writePatience, func() error { // another worker may write at the same moment
		var stored checkpoint
		err := r.Journal.UpdateNote(ctx, checkpointNote, &stored, func() {
			if stored.Through <= own.Through || errors.Is(r.verify(ctx, &stored), journal.ErrReplaced) {
				stored = own
			}
		})
		if err == nil {
			r.saved = own.Through
		}
		return err
	})
}

// ensureCheckpoint comes before the first waiting task is acknowledged. Without a checkpoint, a starting worker takes every
// task that was acknowledged before the last removal of answers for answered, as an earlier release would have done that.
func (r *Room) ensureCheckpoint(ctx context.Context) error {
	r.anchor.Do(func() {
		stored, err := r.readCheckpoint(ctx)
		if stored == nil || stored.Through == 0 {
			err = r.Checkpoint(ctx)
		}
		if err != nil && ctx.Err() == nil { // the task still waits; without the bucket, no answer is removed either
			r.Logger.Warn("could not note which tasks wait", "error", err)
		}
	})
	return ctx.Err()
}
