package journal

import (
	"context"
	"maps"
	"math"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// envelopesKey is the metadata with the time of the last event that was stored before a worker that opens CloudEvents first
// started. Unlike a sequence, a time also holds for a stream that is made from a copy of these settings.
const envelopesKey = "taskbrief.envelopes-after"

// envelopesAfter returns that time in Unix nanoseconds. An adopted stream cannot be marked, so all its envelopes are opened.
func envelopesAfter(stream jetstream.StreamConfig) int64 {
	if stream.Metadata[formatKey] == "" {
		return 0
	}
	after, err := strconv.ParseInt(stream.Metadata[envelopesKey], 10, 64)
	if err != nil {
		return math.MaxInt64 // no such worker has started yet
	}
	return after
}

func (j *Journal) newRecord(at Position, subject string, data []byte) Record {
	return Record{Position: at, Subject: subject, Data: data, PredatesEnvelopes: at.Time.UnixNano() <= j.envelopesAfter}
}

// mark stores the epoch, and where envelopes begin, in a stream that lacks them. It also has the stream allow batches.
func (j *Journal) mark(ctx context.Context, opened Config) error {
	info := j.Stream.CachedInfo()
	config := info.Config
	config.Metadata = maps.Clone(config.Metadata)
	if config.Metadata[epochKey] != j.Epoch {
		if err := j.takeOverNotes(ctx); err != nil && !IsOutOfRoom(err) {
			return err
		}
		config.Metadata[epochKey] = j.Epoch
	}
	if config.Metadata[envelopesKey] == "" {
		var last int64
		if info.State.Msgs > 0 {
			last = info.State.LastTime.UnixNano()
		}
		config.Metadata[envelopesKey] = strconv.FormatInt(last, 10)
	}
	j.takesBatches = opened.Batches
	config.AllowAtomicPublish = config.AllowAtomicPublish || opened.Batches
	if maps.Equal(config.Metadata, info.Config.Metadata) && config.AllowAtomicPublish == info.Config.AllowAtomicPublish {
		return nil
	}
	if _, err := j.js.UpdateStream(ctx, config); err != nil {
		j.takesBatches = false
		opened.Logger.Warn("could not mark the stream: let the worker update it, and restart the worker. Until then, a change of its creation time "+
			"costs a rebuild of the indexes, and a stream of an earlier release takes no CloudEvents", "stream", j.Name, "error", err)
		return ctx.Err()
	}
	j.envelopesAfter = envelopesAfter(config)
	return nil
}
