package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/inbound"
	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/internal/retry"
)

const (
	// prefetch is small because AckWait runs while an event waits in the client's buffer.
	prefetch      = 64
	maxAckPending = 65536
)

// consumer takes one queue's events from the durable that all workers of a shard share.
type consumer struct {
	*service
	queue    queue
	held     *held
	handlers sync.WaitGroup
	pulling  atomic.Bool
}

func newConsumer(s *service, q queue) *consumer {
	return &consumer{service: s, queue: q, held: newHeld()}
}

// run takes events while taking lasts, and returns once their handlers have.
func (c *consumer) run(taking, working context.Context) error {
	working, stop := context.WithCancel(working)
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() { c.held.keepAlive(working, c.config.ackWait/3) })
	defer heartbeat.Wait()
	defer stop()

	err := retry.Forever(taking, c.logger, "take events from "+c.queue.durableName(c.shard), func() error {
		err := c.take(taking, working)
		if errors.Is(err, journal.ErrReplaced) {
			return retry.Final(err)
		}
		return err
	})
	if taking.Err() != nil {
		err = nil
	} else {
		stop() // what they hold is from a stream that is gone
	}
	c.handlers.Wait()
	return err
}

func (c *consumer) take(taking, working context.Context) error {
	connected, stop := c.journal.UntilReconnect(taking)
	defer stop()
	durable, err := c.durable(connected)
	if err != nil {
		return err
	}
	defer c.pulling.Store(false)
	return c.journal.Pull(connected, durable, journal.Puller{
		Prefetch: prefetch,
		Started:  func() { c.pulling.Store(true) },
		Handle:   func(msg *nats.Msg) error { return c.dispatch(taking, working, msg) },
		HandBack: true,
	})
}

func (c *consumer) dispatch(taking, working context.Context, msg *nats.Msg) error {
	record, _, err := journal.Delivered(msg)
	if err != nil {
		return err
	}
	session := inbound.Session(c.ns, record)
	if !c.shard.owns(session) {
		return msg.Ack() // its own shard's durable has it too
	}
	if err := c.held.admit(taking, msg, session); err != nil {
		_ = msg.Nak() // stopping: let another worker have it now
		return err
	}
	c.handlers.Go(func() {
		defer c.held.release(msg)
		c.settle(taking, working, msg, delivery{Record: record, session: session})
	})
	return nil
}

// durable finds the shard's durable, or makes it where it would neither lose nor redo anything.
func (c *consumer) durable(ctx context.Context) (jetstream.Consumer, error) {
	if _, err := c.journal.Info(ctx); err != nil {
		return nil, err
	}
	name := c.queue.durableName(c.shard)
	durable, err := c.journal.Stream.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		var start uint64
		if start, err = c.startOf(ctx, c.queue); err != nil {
			return nil, err
		}
		durable, err = c.journal.Stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable:        name,
			FilterSubjects: c.ns.Filters(c.queue.kinds...),
			DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:    start + 1,
			AckPolicy:      jetstream.AckExplicitPolicy,
			AckWait:        c.config.ackWait,
			MaxAckPending:  maxAckPending,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the consumer %s: %w", name, err)
	}
	return durable, nil
}

// redeliveryPause keeps an event that cannot be answered now from coming straight back.
func (c *consumer) redeliveryPause(taking context.Context) time.Duration {
	if taking.Err() != nil {
		return 0
	}
	return c.config.ackWait / 5
}
