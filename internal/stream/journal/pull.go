package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/fault"
)

const (
	prefetchBytes = 16 << 20
	pullExpiry    = 10 * time.Second
	pullHeartbeat = time.Second
	// roomForStatuses holds the heartbeats and last words of the three requests that can be open behind a slow handler.
	roomForStatuses = 64
	// handBackPatience bounds the wait for what was prefetched.
	handBackPatience = time.Second
)

var (
	errReconnected = errors.New("the connection was re-established")
	errNoConsumer  = errors.New("the consumer is not there")
)

// Puller says what to do with a consumer's messages.
type Puller struct {
	Prefetch int
	// Started, if set, is called once messages can come.
	Started func()
	// Handle is called for one message at a time. An error ends the pull.
	Handle func(*nats.Msg) error
	// HandBack has prefetched messages redelivered at once when the pull ends, not after AckWait.
	HandBack bool
}

// Pull takes a consumer's messages until ctx ends, and returns the cause, or until Handle or the consumer fails.
// A consumer that goes silent fails within two seconds.
//
// It counts its own requests, because each of the client's ways (nats.go 1.56) loses time or messages. Consume stalls
// if a whole batch is handled before the goroutine that asked for it runs again. Messages drops some when heartbeats
// fill its buffer. Fetch cannot hand back those on their way when it is cancelled.
func (j *Journal) Pull(ctx context.Context, consumer jetstream.Consumer, puller Puller) error {
	if limit := consumer.CachedInfo().Config.MaxRequestBatch; limit > 0 { // the server's max_request_batch
		puller.Prefetch = min(puller.Prefetch, limit)
	}
	inbox := make(chan *nats.Msg, puller.Prefetch+roomForStatuses)
	subscription, err := j.conn.ChanSubscribe(j.conn.NewInbox(), inbox)
	if err != nil {
		return j.readError(err)
	}
	defer j.leave(subscription, inbox, puller.HandBack)
	if puller.Started != nil {
		puller.Started()
	}
	silence := time.NewTimer(0)
	defer silence.Stop()
	for awaited := 0; ctx.Err() == nil; {
		if awaited <= puller.Prefetch/2 {
			if err := j.ask(consumer, subscription.Subject, puller.Prefetch-awaited); err != nil {
				return j.readError(err)
			}
			awaited = puller.Prefetch
		}
		silence.Reset(2 * pullHeartbeat)
		select {
		case <-ctx.Done():
		case <-silence.C:
			return j.readError(jetstream.ErrNoHeartbeat)
		case msg := <-inbox:
			settled := 1
			if isStatus(msg) {
				if settled, err = unsent(msg.Header); err != nil {
					return j.readError(err)
				}
			} else if err := puller.handle(msg); err != nil {
				return err
			}
			awaited = max(0, awaited-settled)
		}
	}
	return context.Cause(ctx)
}

func (j *Journal) readError(err error) error { return fmt.Errorf("read stream %s: %w", j.Name, err) }

func (j *Journal) ask(consumer jetstream.Consumer, inbox string, count int) error {
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"idle_heartbeat":%d}`,
		count, max(prefetchBytes, 2*j.MaxEventBytes()), pullExpiry, pullHeartbeat)
	return j.conn.PublishRequest(j.domain.API()+"CONSUMER.MSG.NEXT."+j.Name+"."+consumer.CachedInfo().Name, inbox, request)
}

// isStatus goes by the subject for acknowledgements, which every event has. Its headers are the publisher's to choose.
func isStatus(msg *nats.Msg) bool { return msg.Reply == "" }

// unsent returns how many requested messages a status says will not come, or why none will.
func unsent(status nats.Header) (int, error) {
	switch code, count := status.Get("Status"), status.Get("Nats-Pending-Messages"); {
	case code == "100": // a heartbeat
		return 0, nil
	case code == "503": // it expired, or a cluster has not heard of it yet
		return 0, errNoConsumer
	case count != "": // the request ran out of time, bytes or messages
		return strconv.Atoi(count)
	default:
		return 0, fmt.Errorf("the server says %s %s", code, status.Get("Description"))
	}
}

// leave ends a pull. What it fails to hand back is delivered again after AckWait.
func (j *Journal) leave(subscription *nats.Subscription, inbox chan *nats.Msg, handBack bool) {
	if !handBack || !j.conn.IsConnected() {
		_ = subscription.Unsubscribe()
		return
	}
	_ = subscription.Drain()
	_ = j.conn.FlushTimeout(handBackPatience)
	for range len(inbox) {
		if msg := <-inbox; !isStatus(msg) {
			_ = msg.Nak()
		}
	}
}

// handle keeps one event's panic from ending the worker.
func (p Puller) handle(msg *nats.Msg) error {
	return fault.Catch(func() error { return p.Handle(msg) })
}

// Delivered reads a consumer's message, and what the server says of its delivery.
func (j *Journal) Delivered(msg *nats.Msg) (Record, *nats.MsgMetadata, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return Record{}, nil, err
	}
	record := j.newRecord(Position{Seq: meta.Sequence.Stream, Time: meta.Timestamp.UTC()}, msg.Subject, msg.Data)
	record.Header = msg.Header
	return record, meta, nil
}

// UntilReconnect returns a context that ends when the connection comes back from a break. Deliveries may have been
// lost by then, and the consumer or the stream may be another.
func (j *Journal) UntilReconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	changes := j.conn.StatusChanged(nats.CONNECTED)
	go func() {
		defer j.conn.RemoveStatusListener(changes)
		select {
		case <-changes:
			cancel(errReconnected)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
