package journal

import (
	"context"
	"errors"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"golang.org/x/sync/semaphore"
)

const (
	// The server stages a batch in a folder of its own, which costs about as much as syncing minBatchEvents singly.
	minBatchEvents = 16
	maxBatchEvents = 128
	// maxBatchedBytes is the largest event that joins a batch. For a larger one, the sync is not the main cost.
	maxBatchedBytes = 64 << 10
)

var errTooFew = errors.New("too few events for a batch")

// Batcher stores a burst of events in atomic batches. A server that syncs every event by itself syncs such a batch as one.
// No event waits for company: a batch is those that came while the one before was being stored.
type Batcher struct {
	journal *Journal
	// turn is held by the first event of the batch that is being stored.
	turn *semaphore.Weighted

	mu        sync.Mutex
	gathering *batch
}

type batch struct {
	events []*nats.Msg
	// ended is closed after err is set.
	ended chan struct{}
	err   error
}

// NewBatcher returns one that stores events singly, unless the journal was opened with [Config.Batches].
func NewBatcher(j *Journal) *Batcher { return &Batcher{journal: j, turn: semaphore.NewWeighted(1)} }

// Append is [Journal.Append]. The context of a batch's first event bounds the wait of all.
func (b *Batcher) Append(ctx context.Context, msg *nats.Msg) (repeated bool, err error) {
	if !b.journal.takesBatches || msg.Size() > maxBatchedBytes {
		return b.journal.Append(ctx, msg)
	}
	own, isFirst := b.join(msg)
	if isFirst {
		own.err = b.turn.Acquire(ctx, 1)
		b.seal(own)
		if own.err == nil {
			defer b.turn.Release(1)
			own.err = b.store(ctx, own.events)
		}
		close(own.ended)
	}
	<-own.ended
	// The server refuses a whole batch for one event, such as a repeat. Singly, each learns its own outcome.
	if _, refused := errors.AsType[*jetstream.APIError](own.err); refused || errors.Is(own.err, errTooFew) {
		return b.journal.Append(ctx, msg)
	}
	return false, own.err
}

func (b *Batcher) join(msg *nats.Msg) (joined *batch, isFirst bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering == nil || len(b.gathering.events) == maxBatchEvents {
		b.gathering = &batch{ended: make(chan struct{})}
	}
	b.gathering.events = append(b.gathering.events, msg)
	return b.gathering, len(b.gathering.events) == 1
}

// seal lets no more events join a batch.
func (b *Batcher) seal(own *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering == own {
		b.gathering = nil
	}
}

func (b *Batcher) store(ctx context.Context, events []*nats.Msg) error {
	if len(events) < minBatchEvents {
		return errTooFew
	}
	if err := b.journal.checkConnected(); err != nil {
		return err
	}
	withoutPauses := jetstreamext.BatchFlowControl{AckTimeout: requestTimeout}
	_, err := jetstreamext.PublishMsgBatch(ctx, b.journal.js, events, withoutPauses)
	return b.journal.publishError(err)
}
