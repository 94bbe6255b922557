// Package client publishes taskbrief events, waits for briefs, and asks a worker's queries.
//
// A publish returns once JetStream has stored the event, and is retried without ever storing it twice.
// An input that a worker would reject is refused before it is sent, with an [*event.Error].
package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	defaultRetryFor = 30 * time.Second
	ackTimeout      = 5 * time.Second
)

var (
	// ErrNoStream says that no stream stores the namespace's events.
	ErrNoStream = errors.New("no stream stores these events: start a worker on this server, or check the namespace")
	// ErrNoWorker says that nothing answers the namespace's queries.
	ErrNoWorker = errors.New("no worker answers: start one on this server, or check the namespace")
	// ErrNotFound says that the session has no such document.
	ErrNotFound = errors.New("no such document")
	// ErrTooLarge says that an event passes the server's payload limit and cannot be split.
	ErrTooLarge = errors.New("too large for the server")
	// ErrKeyReused says that a strict key has stored another event, and that this one is not stored.
	ErrKeyReused = errors.New("the key has stored another event")
)

// Config tunes a [Client]. Its zero value is ready for use.
type Config struct {
	// Namespace is the workers' namespace. Default: none.
	Namespace string
	// Domain is the JetStream domain that holds the stream, for a client on a leaf node. Default: the server's own.
	Domain string
	// RetryFor is how long a publish or a query is retried. Keep it below the stream's
	// duplicate window of two minutes, or a retry may be stored twice. Default: 30 s.
	RetryFor time.Duration
}

// Client talks to the workers of one namespace. It is safe for concurrent use, and has nothing to close.
type Client struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	ns       subject.Namespace
	domain   subject.Domain
	retryFor time.Duration
}

// New returns a client that uses conn. Connect with nats.MaxReconnects(-1), or it gives up after 60 tries.
func New(conn *nats.Conn, config Config) (*Client, error) {
	ns, domain := subject.Namespace(config.Namespace), subject.Domain(config.Domain)
	if err := errors.Join(ns.Check(), domain.Check()); err != nil {
		return nil, err
	}
	js, err := journal.API(conn, domain)
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, js: js, ns: ns, domain: domain, retryFor: cmp.Or(config.RetryFor, defaultRetryFor)}, nil
}

// retry repeats an operation until it succeeds, fails for good, or has had its time. No patience means for ever.
func (c *Client) retry(ctx context.Context, patience time.Duration, operation func() error) error {
	waits := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMaxInterval(time.Second),
		backoff.WithMaxElapsedTime(patience),
	)
	return backoff.Retry(func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		// While it reconnects, nats.go would buffer a message, and send it after we have reported failure.
		err := nats.ErrConnectionReconnecting
		if c.conn.IsConnected() {
			err = operation()
		}
		switch {
		case err != nil && (c.conn.IsClosed() || c.conn.IsDraining()):
			return backoff.Permanent(nats.ErrConnectionClosed)
		case errors.Is(err, context.Canceled) && ctx.Err() == nil:
			return nats.ErrConnectionReconnecting
		}
		return err
	}, backoff.WithContext(waits, ctx))
}

// attempt bounds one request. It also ends when the connection breaks, as the reply is lost by then.
func (c *Client) attempt(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	broken := c.conn.StatusChanged(nats.RECONNECTING)
	go func() {
		defer c.conn.RemoveStatusListener(broken)
		select {
		case <-broken:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// findStream looks the stream up by subject, since an adopted one may have any name.
func (c *Client) findStream(ctx context.Context) (*journal.Journal, error) {
	stream, err := journal.FindIn(ctx, c.conn, c.domain, c.ns)
	if errors.Is(err, journal.ErrMissing) {
		return nil, ErrNoStream
	}
	return stream, err
}

// open is findStream with retries, for the start of a call: a missing stream is reported at once.
func (c *Client) open(ctx context.Context) (stream *journal.Journal, err error) {
	err = c.retry(ctx, c.retryFor, func() error {
		if stream, err = c.findStream(ctx); errors.Is(err, ErrNoStream) {
			return backoff.Permanent(err)
		}
		return err
	})
	return stream, err
}
