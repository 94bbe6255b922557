package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	// The server stages a batch in a folder of its own, which costs about as much as syncing MinBatchEvents singly.
	MinBatchEvents = 32
	maxBatchEvents = 512
	// maxBatchedBytes is the largest event that a [Batcher] takes. For a larger one, the sync is not the main cost.
	maxBatchedBytes = 64 << 10
)

// ErrNotBatched says that no event of a batch was stored. The server refuses a whole batch for one event, such as a repeat,
// so store them singly, and each learns its own outcome.
var ErrNotBatched = errors.New("the events were not stored as a batch")

// StoreBatch stores all of some events or none, with consecutive sequences, and returns the first. A server that syncs every
// event by itself syncs these as one. The stream must allow it.
func (j *Journal) StoreBatch(ctx context.Context, events []*nats.Msg) (first uint64, err error) {
	const batchHeaderBytes = 128
	lacksRoom := func(msg *nats.Msg) bool { return msg.Size()+batchHeaderBytes > j.MaxEventBytes() }
	if len(events) < MinBatchEvents || slices.ContainsFunc(events, lacksRoom) || !j.conn.IsConnected() {
		return 0, ErrNotBatched
	}
	withoutPauses := jetstreamext.BatchFlowControl{AckTimeout: requestTimeout}
	ack, err := jetstreamext.PublishMsgBatch(ctx, j.js, events, withoutPauses)
	if _, refused := errors.AsType[*jetstream.APIError](err); refused {
		return 0, ErrNotBatched
	}
	if err != nil {
		return 0, fmt.Errorf("publish a batch to stream %s: %w", j.Name, err)
	}
	return ack.Sequence + 1 - uint64(len(events)), nil
}

// Batcher stores the events of many goroutines in batches. No event waits for company: a batch is those that came while
// the one before was being stored.
type Batcher struct {
	journal  *Journal
	patience time.Duration
	// turn is held by the first event of a batch until that event is stored, also if it goes alone. Meanwhile the next gathers.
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
	if errors.Is(own.err, ErrNotBatched) {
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
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	_, err := b.journal.StoreBatch(ctx, events)
	return err
}
