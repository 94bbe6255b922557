package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// errCodeDuplicateInProcess comes with the HTTP-like code 409, but it passes.
const errCodeDuplicateInProcess jetstream.ErrorCode = 10158

// Receipt says what became of an event.
type Receipt struct {
	// Seq is the event's sequence in the stream, or that of its last part. It is 0 unless all of it is stored.
	Seq uint64
	// Duplicate says that the stream already held the event, from a retry or under the same key.
	Duplicate bool
	// Uncertain says, with an error, that the event or some of its parts may be stored nevertheless.
	Uncertain bool
	// Warnings lists the optional fields that workers will ignore, as they cannot be used.
	Warnings []event.Warning
}

// Publish stores an event in a session. Knowledge past the server's payload limit is split into parts.
func (c *Client) Publish(ctx context.Context, session string, input event.Input, options ...Option) (Receipt, error) {
	messages, warnings, err := c.encode(outgoing(session, input, options))
	if err != nil {
		return Receipt{}, err
	}
	var receipt Receipt
	for i, msg := range messages {
		if receipt, err = c.store(ctx, msg); err != nil {
			return Receipt{Uncertain: receipt.Uncertain || i > 0}, err
		}
	}
	receipt.Warnings = warnings
	return receipt, nil
}

// store publishes one message until it is acknowledged.
func (c *Client) store(ctx context.Context, msg *nats.Msg) (Receipt, error) {
	var receipt Receipt
	err := c.retry(ctx, c.retryFor, func() error {
		attempt, cancel := c.attempt(ctx, ackTimeout)
		defer cancel()
		ack, err := c.js.PublishMsg(attempt, msg, jetstream.WithRetryAttempts(0))
		if err == nil {
			receipt = Receipt{Seq: ack.Sequence, Duplicate: ack.Duplicate}
			if err := c.checkRepeat(attempt, msg, ack); err != nil {
				receipt = Receipt{Uncertain: !errors.Is(err, ErrKeyReused)}
				return err
			}
			return nil
		}
		if journal.IsOutOfRoom(err) && c.isErasure(msg) {
			// A worker that hears this erases enough for the request to fit, and stores it if we are not quicker.
			msg.Header.Set(subject.MakeRoomHeader, "true")
			receipt.Uncertain = true
			return fmt.Errorf("%w, and no worker has made room: start one, or erase more at once", err)
		}
		receipt.Uncertain = receipt.Uncertain || mayBeStored(err)
		return c.judge(attempt, err)
	})
	if err != nil {
		return receipt, fmt.Errorf("publish to %s: %w", msg.Subject, err)
	}
	return receipt, nil
}

// checkRepeat compares a message that has a digest with the one that the stream took it for. If that has been erased
// meanwhile, nothing can tell them apart.
func (c *Client) checkRepeat(ctx context.Context, msg *nats.Msg, ack *jetstream.PubAck) error {
	digest := msg.Header.Get(subject.DigestHeader)
	if !ack.Duplicate || digest == "" {
		return nil
	}
	stream, err := c.findStream(ctx)
	if err != nil {
		return err
	}
	first, found, err := stream.At(ctx, ack.Sequence)
	if found && cmp.Or(first.Header.Get(subject.DigestHeader), digestOf(first.Data)) != digest {
		return backoff.Permanent(ErrKeyReused)
	}
	return err
}

func (c *Client) isErasure(msg *nats.Msg) bool {
	kind, _ := c.ns.Split(msg.Subject)
	forget, _ := event.DecodeForget(msg.Data)
	return kind == subject.Forget && forget.Erase
}

// judge marks the failures of a publish that retrying cannot mend.
func (c *Client) judge(ctx context.Context, err error) error {
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		// A stream that is choosing its leader does not answer either.
		if _, lookup := c.findStream(ctx); errors.Is(lookup, ErrNoStream) {
			return backoff.Permanent(lookup)
		}
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		return backoff.Permanent(ErrTooLarge)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: check the server, and this user's permissions", nats.ErrTimeout)
	}
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case !refused || refusal.ErrorCode == errCodeDuplicateInProcess:
		return err
	case journal.IsOutOfRoom(err):
		return backoff.Permanent(fmt.Errorf("%w: give the stream more room, or erase a session", err))
	case refusal.Code < http.StatusInternalServerError && refusal.Code != http.StatusTooManyRequests:
		return backoff.Permanent(err)
	}
	return err
}

// mayBeStored reports whether a failed publish got no clear refusal.
func mayBeStored(err error) bool {
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused {
		return refusal.ErrorCode == errCodeDuplicateInProcess
	}
	return !errors.Is(err, jetstream.ErrNoStreamResponse) && !errors.Is(err, nats.ErrMaxPayload)
}
