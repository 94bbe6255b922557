package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// A window is sent in one burst, and the next only when all of it is stored.
const (
	windowMessages = 128
	windowBytes    = 4 << 20
)

var errOvertaken = errors.New("it is stored, but after a later event, because the connection or the stream failed in between")

// BulkError says at which event [Client.PublishAll] stopped.
type BulkError struct {
	// Index counts from 0.
	Index int
	Err   error
}

func (e *BulkError) Error() string { return fmt.Sprintf("event %d: %v", e.Index+1, e.Err) }
func (e *BulkError) Unwrap() error { return e.Err }

// parcel is one message of an event, and what is known of it.
type parcel struct {
	Receipt
	msg      *nats.Msg
	event    int
	warnings []event.Warning
}

// PublishAll stores events in order, many at a time. It checks them all before it sends any.
//
// It always returns one receipt an event, and its error is a [*BulkError]. Up to 128 events are in
// flight, so some after the failed one may be stored: the receipts say which. Progress, unless nil,
// is told how many events are stored so far.
func (c *Client) PublishAll(ctx context.Context, events []Outgoing, progress func(stored int)) ([]Receipt, error) {
	var parcels []parcel
	for i, out := range events {
		messages, warnings, err := c.encode(out)
		if err != nil {
			return make([]Receipt, len(events)), &BulkError{i, err}
		}
		for _, msg := range messages {
			parcels = append(parcels, parcel{msg: msg, event: i, warnings: warnings})
		}
	}
	js, err := jetstream.New(c.conn, jetstream.WithPublishAsyncTimeout(ackTimeout))
	if err != nil {
		return make([]Receipt, len(events)), &BulkError{0, err}
	}
	defer js.CleanupPublisher()

	batching := c.findBatchingStream(ctx, len(parcels))
	for rest := parcels; len(rest) > 0 && err == nil; {
		window := nextWindow(rest)
		rest = rest[len(window):]
		if batching == nil || !c.storeAsBatch(ctx, batching, window) {
			c.burst(ctx, js, window)
		}
		err = c.mend(ctx, window)
		if err == nil && progress != nil {
			if len(rest) > 0 {
				progress(rest[0].event)
			} else {
				progress(len(events))
			}
		}
	}
	return receipts(parcels, len(events)), err
}

func nextWindow(parcels []parcel) []parcel {
	size := 0
	for i, p := range parcels {
		if i == windowMessages || size >= windowBytes {
			return parcels[:i]
		}
		size += len(p.msg.Data)
	}
	return parcels
}

// findBatchingStream returns the stream if its server is a worker's own that syncs every event, and otherwise nil. Any other
// server gains little by batches, and may not let the client ask.
func (c *Client) findBatchingStream(ctx context.Context, messages int) *journal.Journal {
	if messages < journal.MinBatchEvents || !strings.HasPrefix(c.conn.ConnectedServerName(), journal.EmbeddedPrefix) {
		return nil
	}
	stream, err := c.findStream(ctx)
	if err != nil || !stream.Stream.CachedInfo().Config.AllowAtomicPublish {
		return nil
	}
	return stream
}

// storeAsBatch reports false if it has certainly stored nothing. Like burst, it awaits its acknowledgement even if ctx ends.
func (c *Client) storeAsBatch(ctx context.Context, stream *journal.Journal, window []parcel) bool {
	if ctx.Err() != nil {
		return false
	}
	messages := make([]*nats.Msg, len(window))
	for i, p := range window {
		messages[i] = p.msg
	}
	attempt, cancel := c.attempt(context.WithoutCancel(ctx), ackTimeout)
	defer cancel()
	first, err := stream.StoreBatch(attempt, messages)
	if errors.Is(err, journal.ErrNotBatched) {
		return false
	}
	for i := range window {
		if err == nil {
			window[i].Seq = first + uint64(i)
		} else {
			window[i].Uncertain = true
		}
	}
	return true
}

// burst sends a window without retries, which would reorder it. It collects the acknowledgements
// even if ctx ends, so that the receipts are exact; that takes ackTimeout at most.
func (c *Client) burst(ctx context.Context, js jetstream.JetStream, window []parcel) {
	var futures []jetstream.PubAckFuture
	reconnects := c.conn.Stats().Reconnects
	for _, p := range window {
		if ctx.Err() != nil || !c.conn.IsConnected() || c.conn.Stats().Reconnects != reconnects {
			break
		}
		future, err := js.PublishMsgAsync(p.msg, jetstream.WithRetryAttempts(0))
		if err != nil {
			break // mend meets it again, and reports it
		}
		futures = append(futures, future)
	}
	for i, future := range futures {
		select {
		case ack := <-future.Ok():
			window[i].Receipt = Receipt{Seq: ack.Sequence, Duplicate: ack.Duplicate}
		case err := <-future.Err():
			window[i].Uncertain = mayBeStored(err)
		}
	}
}

// mend stores what a burst did not, one message at a time, and checks that the order held.
func (c *Client) mend(ctx context.Context, window []parcel) error {
	var overtaken error
	for i := range window {
		p := &window[i]
		if p.Seq != 0 {
			continue
		}
		receipt, err := c.store(ctx, p.msg)
		if err != nil {
			p.Uncertain = p.Uncertain || receipt.Uncertain
			return &BulkError{p.event, err}
		}
		p.Receipt = receipt
		for _, later := range window[i+1:] {
			if overtaken == nil && later.Seq != 0 && later.Seq < p.Seq && !later.Duplicate {
				overtaken = &BulkError{p.event, errOvertaken}
			}
		}
	}
	return overtaken
}

// receipts joins the receipts of each event's parts.
func receipts(parcels []parcel, events int) []Receipt {
	joined := make([]Receipt, events)
	for i, p := range parcels {
		soFar := &joined[p.event]
		isFirstPart := i == 0 || parcels[i-1].event != p.event
		if isFirstPart || soFar.Seq != 0 && p.Seq != 0 {
			*soFar = p.Receipt
		} else {
			*soFar = Receipt{Uncertain: soFar.Seq != 0 || soFar.Uncertain || p.Seq != 0 || p.Uncertain}
		}
		soFar.Warnings = p.warnings
	}
	return joined
}
