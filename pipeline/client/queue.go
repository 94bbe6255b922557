package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	defaultAckWait = 30 * time.Second
	pullTimeout    = 5 * time.Second
)

// QueueConfig names a [Queue].
type QueueConfig struct {
	// Name is the durable consumer's name. All who use a name share its tasks. Required.
	Name string
	// Session is the one session to take tasks from. Default: all.
	Session string
	// AckWait is how long a task may go without Ack, Nak or InProgress before another gets it. Default: 30 s.
	AckWait time.Duration
	// OnlyNew makes a queue that does not exist yet skip the ready tasks that are already stored.
	OnlyNew bool
}

// Queue hands each ready task to one of those who share it, at least once. It is safe for concurrent use.
type Queue struct {
	client *Client
	config jetstream.ConsumerConfig

	mu       sync.Mutex
	consumer jetstream.Consumer // nil after a failure
}

// Delivery is a ready task that its holder must Ack or Nak.
type Delivery struct {
	Ready event.Ready
	// Traceparent is the task's W3C trace context, if it has one.
	Traceparent string
	// Count is 1, or more if the task was handed out before and not acknowledged.
	Count int

	client *Client
	msg    jetstream.Msg
}

// Queue joins a queue of ready tasks, and makes it if need be. It outlives the program.
func (c *Client) Queue(ctx context.Context, config QueueConfig) (*Queue, error) {
	if config.Name == "" {
		return nil, errors.New("the queue has no name")
	}
	session, err := sessionFilter(config.Session)
	if err != nil {
		return nil, err
	}
	q := &Queue{client: c, config: jetstream.ConsumerConfig{
		Durable:       config.Name,
		FilterSubject: c.ns.Event(subject.Ready, session),
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       cmp.Or(config.AckWait, defaultAckWait),
	}}
	if config.OnlyNew {
		q.config.DeliverPolicy = jetstream.DeliverNewPolicy
	}
	if _, err := c.open(ctx); err != nil {
		return nil, err
	}
	err = c.retry(ctx, c.retryFor, func() error {
		_, err := q.join(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("join queue %q: %w", config.Name, err)
	}
	return q, nil
}

func (q *Queue) join(ctx context.Context) (jetstream.Consumer, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.consumer != nil {
		return q.consumer, nil
	}
	found, err := q.client.findStream(ctx)
	if err != nil {
		return nil, err
	}
	config := q.config
	switch existing, err := found.Stream.Consumer(ctx, config.Durable); {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
	case errors.Is(err, jetstream.ErrInvalidConsumerName) || errors.Is(err, jetstream.ErrNotPullConsumer):
		return nil, backoff.Permanent(err)
	case err != nil:
		return nil, err
	case existing.CachedInfo().Config.FilterSubject != config.FilterSubject:
		// Changing it would take the tasks away from those who share it.
		return nil, backoff.Permanent(fmt.Errorf("it reads %v, not %s: choose another name", journal.Filters(existing.CachedInfo()), config.FilterSubject))
	default:
		config = existing.CachedInfo().Config
		config.AckWait = q.config.AckWait
	}
	q.consumer, err = found.Stream.CreateOrUpdateConsumer(ctx, config)
	return q.consumer, err
}

// Next waits for a ready task, across reconnects, until ctx ends. Nothing is fetched ahead,
// so call it when there is room to run a task.
func (q *Queue) Next(ctx context.Context) (delivery *Delivery, err error) {
	for delivery == nil && err == nil {
		err = q.client.retry(ctx, 0, func() (err error) {
			delivery, err = q.pull(ctx)
			return err
		})
	}
	return delivery, err
}

// pull asks for one task, and returns nil if none came.
func (q *Queue) pull(ctx context.Context) (*Delivery, error) {
	consumer, err := q.join(ctx)
	if err != nil {
		return nil, err
	}
	attempt, cancel := q.client.attempt(ctx, pullTimeout)
	defer cancel()
	msg, err := consumer.Next(jetstream.FetchContext(attempt))
	if errors.Is(err, nats.ErrTimeout) {
		return nil, nil
	}
	if err != nil { // the consumer or the stream may be gone
		q.mu.Lock()
		q.consumer = nil
		q.mu.Unlock()
		return nil, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	delivery := &Delivery{Traceparent: msg.Headers().Get(traceHeader), Count: int(meta.NumDelivered), client: q.client, msg: msg}
	if json.Unmarshal(msg.Data(), &delivery.Ready) != nil || delivery.Ready.ID == "" {
		return nil, msg.Term() // no worker wrote it, and it would come back for ever
	}
	return delivery, nil
}

// Ack says that the task is done, and waits until the server knows. Publish its result first.
func (d *Delivery) Ack(ctx context.Context) error {
	return d.client.retry(ctx, d.client.retryFor, func() error {
		attempt, cancel := d.client.attempt(ctx, ackTimeout)
		defer cancel()
		err := d.msg.DoubleAck(attempt)
		if errors.Is(err, jetstream.ErrMsgAlreadyAckd) {
			return backoff.Permanent(err)
		}
		return err
	})
}

// Nak gives the task back, to be handed out again after a delay.
func (d *Delivery) Nak(delay time.Duration) error { return d.msg.NakWithDelay(delay) }

// InProgress keeps the task for another AckWait.
func (d *Delivery) InProgress() error { return d.msg.InProgress() }
