package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	prefetchBytes = 16 << 20
	pullExpiry    = 10 * time.Second
	pullHeartbeat = time.Second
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
	Handle func(jetstream.Msg) error
	// HandBack has prefetched messages redelivered at once when the pull ends, not after AckWait.
	HandBack bool
}

// Pull takes a consumer's messages until ctx ends, and returns the cause, or until Handle or the consumer fails.
// A consumer that goes silent fails within two seconds. Handle is not running when Pull returns.
//
// It uses a callback because the client's iterator drops messages when heartbeats fill its buffer behind a slow reader.
func (j *Journal) Pull(ctx context.Context, consumer jetstream.Consumer, puller Puller) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var (
		handling sync.Mutex
		failure  error
	)
	handle := func(msg jetstream.Msg) {
		handling.Lock()
		defer handling.Unlock()
		if ctx.Err() == nil {
			if failure = puller.handle(msg); failure != nil {
				end(failure)
			}
		} else if puller.HandBack {
			_ = msg.Nak()
		}
	}
	pulling, err := consumer.Consume(handle,
		jetstream.PullMaxMessagesWithBytesLimit(puller.Prefetch, max(prefetchBytes, 2*j.MaxEventBytes())),
		jetstream.PullExpiry(pullExpiry), jetstream.PullHeartbeat(pullHeartbeat),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			if errors.Is(err, nats.ErrNoResponders) { // it expired, or a cluster has not heard of it yet
				err = errNoConsumer
			}
			end(fmt.Errorf("read stream %s: %w", j.Name, err))
		}))
	if err != nil {
		return fmt.Errorf("read stream %s: %w", j.Name, err)
	}
	if puller.Started != nil {
		puller.Started()
	}
	<-ctx.Done()
	if closed := pulling.Closed(); puller.HandBack && j.conn.IsConnected() {
		pulling.Drain()
		select {
		case <-closed:
		case <-time.After(handBackPatience):
		}
	}
	pulling.Stop()
	handling.Lock()
	defer handling.Unlock()
	return cmp.Or(failure, context.Cause(ctx)) // a handler's failure must not be hidden by another cause
}

// handle runs on the client's goroutine, where no caller could recover from a panic.
func (p Puller) handle(msg jetstream.Msg) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading an event panicked with a %T: %s", cause, debug.Stack())
		}
	}()
	return p.Handle(msg)
}

// Delivered reads a consumer's message, and its number among that consumer's deliveries.
func Delivered(msg jetstream.Msg) (record Record, delivery uint64, err error) {
	meta, err := msg.Metadata()
	if err != nil {
		return Record{}, 0, err
	}
	at := Position{Seq: meta.Sequence.Stream, Time: meta.Timestamp.UTC()}
	return Record{Position: at, Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data()}, meta.Sequence.Consumer, nil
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
