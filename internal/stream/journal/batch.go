package journal

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	// The server stages a batch in a folder of its own, which costs about as much as syncing minBatchEvents singly.
	minBatchEvents = 32
	maxBatchEvents = 512
	// maxBatchedBytes is the largest event that joins a batch. For a larger one, the sync is not the main cost.
	maxBatchedBytes = 64 << 10
)

var errTooFew = errors.New("too few events for a batch")

// Batcher stores a burst of events in atomic batches. A server that syncs every event by itself syncs such a batch as one.
// No event waits for company: a batch is those that came while the one before was being stored.
type Batcher struct {
	journal  *Journal
	patience time.Duration
	// turn is held by the first event of the batch that is being stored.
	turn sync.Mutex

	mu        sync.Mutex
	gathering *batch
}

type batch struct {
	events []*nats.Msg
	// ended is closed after err is set.
	ended chan struct{}
	err   error
}

// NewBatcher returns a batcher that waits so long for each acknowledgement.
func NewBatcher(j *Journal, patience time.Duration) *Batcher {
	return &Batcher{journal: j, patience: patience}
}

// Takes reports whether an event may join a batch. None does unless the journal was opened with [Config.Batches].
func (b *Batcher) Takes(msg *nats.Msg) bool {
	return b.journal.takesBatches && msg.Size() <= maxBatchedBytes
}

// Append is [Journal.Append], together with other events if it can.
func (b *Batcher) Append(ctx context.Context, msg *nats.Msg) (repeated bool, err error) {
	if !b.Takes(msg) {
		return b.AppendAlone(ctx, msg)
	}
	own, isFirst := b.join(msg)
	if isFirst {
		b.turn.Lock()
		defer b.turn.Unlock()
		b.seal(own)
		own.err = b.store(context.WithoutCancel(ctx), own.events)
		close(own.ended)
	}
	<-own.ended
	// The server refuses a whole batch for one event, such as a repeat. Alone, each learns its own outcome.
	if _, refused := errors.AsType[*jetstream.APIError](own.err); refused || errors.Is(own.err, errTooFew) {
		return b.AppendAlone(ctx, msg)
	}
	return false, own.err
}

// AppendAlone is for an event that the stream may well refuse.
func (b *Batcher) AppendAlone(ctx context.Context, msg *nats.Msg) (repeated bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	return b.journal.Append(ctx, msg)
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
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	withoutPauses := jetstreamext.BatchFlowControl{AckTimeout: b.patience}
	_, err := jetstreamext.PublishMsgBatch(ctx, b.journal.js, events, withoutPauses)
	return b.journal.publishError(err)
}
