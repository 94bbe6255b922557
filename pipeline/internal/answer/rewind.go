package answer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const (
	// rewoundNote holds the time at which the workers' consumers were last moved back.
	rewoundNote = "rewound"
	// lookBack is how long before a loss an input may have been stored, and still have lost its answer with it.
	lookBack = 2 * time.Minute
)

// Rewind moves the workers' consumers back after the stream has lost its end, by damage, a power cut or a restore. The
// stream hands those sequences out again, and a consumer that had passed them would skip the new events without a word.
// What is left of the old events was stored no later than seen. One worker does this for all.
func Rewind(ctx context.Context, stream *journal.Journal, seen time.Time, logger *slog.Logger) error {
	var done time.Time
	// Without a time there is no telling where the loss began, and only a consumer past the stream's end is moved.
	if err := stream.Note(ctx, rewoundNote, &done); err != nil || seen.IsZero() || done.After(seen) {
		return err
	}
	kept, err := stream.SeqAt(ctx, seen.Add(time.Nanosecond))
	if err != nil {
		return err
	}
	return rewindTo(ctx, stream, kept, logger)
}

// rewindTo is given the last sequence that still means what it did.
func rewindTo(ctx context.Context, stream *journal.Journal, kept uint64, logger *slog.Logger) error {
	logger.Error("the stream has lost its newest events, or was restored from a backup: publish again what came after this sequence",
		"stream", stream.Name, "seq", kept)
	last, _, err := stream.Next(ctx, ">", max(kept, 1)-1)
	if err != nil {
		return err
	}
	answered, err := stream.SeqAt(ctx, last.Time.Add(-lookBack))
	if err != nil {
		return err
	}
	durables, err := stream.Durables(ctx)
	if err != nil {
		return err
	}
	for _, q := range []Queue{Tasks, Records} {
		if err := q.rewind(ctx, stream, durables, min(answered, kept), kept); err != nil {
			return err
		}
	}
	for _, durable := range durables {
		if !IsWorkers(durable.Name) && durable.Delivered.Stream > kept {
			logger.Error("a consumer may skip new events, as it is past the stream's loss: make it again from this sequence", "consumer", durable.Name, "seq", kept+1)
		}
	}
	var done time.Time
	return updateNote(ctx, stream, rewoundNote, &done, func() { done = stream.Now() })
}

// rewind makes the queue's durables again, to start no later than after answered, unless answers there have been removed.
func (q Queue) rewind(ctx context.Context, stream *journal.Journal, durables []*jetstream.ConsumerInfo, answered, kept uint64) error {
	durables = slices.DeleteFunc(slices.Clone(durables), func(durable *jetstream.ConsumerInfo) bool {
		_, member := q.shardOf(durable.Name)
		return !member
	})
	finished, err := q.FinishedAmong(ctx, stream, durables, kept)
	if err != nil {
		return err
	}
	// A note from after a backup covers inputs that are unanswered in it, so the durables count, if they have their state.
	haveState := len(durables) > 0 && !slices.ContainsFunc(durables, func(durable *jetstream.ConsumerInfo) bool { return durable.Delivered.Consumer == 0 })
	var noted uint64
	err = updateNote(ctx, stream, q.Name, &noted, func() {
		if haveState || noted > kept {
			noted = min(noted, finished)
		}
	})
	if err != nil {
		return err
	}
	for _, durable := range durables {
		start, err := stream.Passed(ctx, durable, max(answered, noted))
		if err == nil {
			err = remake(ctx, stream, durable.Config, start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// remake replaces a durable by one that starts after a sequence.
func remake(ctx context.Context, stream *journal.Journal, config jetstream.ConsumerConfig, start uint64) error {
	if err := stream.Stream.DeleteConsumer(ctx, config.Durable); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	config.OptStartSeq = start + 1
	_, err := stream.CreateDurable(ctx, config)
	return err
}

// updateNote goes without the note where there is no bucket, or no room.
func updateNote(ctx context.Context, stream *journal.Journal, name string, value any, change func()) error {
	if stream.Adopted {
		return nil
	}
	if err := stream.UpdateNote(ctx, name, value, change); !journal.IsOutOfRoom(err) {
		return err
	}
	return nil
}
