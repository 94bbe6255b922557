package answer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stack"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	// prefetch is small because AckWait runs while an event waits in the client's buffer.
	prefetch = 64
	// DeepPrefetch lasts for as long as a server that syncs every event stores a publisher's burst, and delivers nothing.
	DeepPrefetch  = 256
	maxAckPending = 65536
)

// Consumer takes one queue's events from the durable that all workers of a shard share.
type Consumer struct {
	Journal *journal.Journal
	Queue   Queue
	Shard   Shard
	// AckWait is how long a silent worker keeps an event.
	AckWait time.Duration
	// Prefetch is how many events to ask for ahead. Default: 64.
	Prefetch int
	Inputs   *inbound.Cache
	// Pool answers the inputs. An error hands one back to the stream.
	Pool   *Pool
	Logger *slog.Logger

	// held has the messages of the inputs that are being answered, as its keys.
	held     sync.Map
	handlers sync.WaitGroup
	pulling  atomic.Bool
}

// Pulling reports whether events are being taken.
func (c *Consumer) Pulling() bool { return c.pulling.Load() }

// Run takes events while taking lasts, and returns once their handlers have.
func (c *Consumer) Run(taking, working context.Context) error {
	working, stop := context.WithCancel(working)
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() { c.keepAlive(working) })
	defer heartbeat.Wait()
	defer stop()

	err := retry.Forever(taking, c.Logger, "take events from "+c.Queue.DurableName(c.Shard), func() error {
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

func (c *Consumer) take(taking, working context.Context) error {
	connected, stop := c.Journal.UntilReconnect(taking)
	defer stop()
	durable, err := c.Durable(connected)
	if err != nil {
		return err
	}
	defer c.pulling.Store(false)
	return c.Journal.Pull(connected, durable, journal.Puller{
		Prefetch: cmp.Or(c.Prefetch, prefetch),
		Started:  func() { c.pulling.Store(true) },
		Handle:   func(msg *nats.Msg) error { return c.dispatch(taking, working, msg) },
		HandBack: true,
	})
}

// dispatch is the one place where an input is acknowledged, or handed back.
func (c *Consumer) dispatch(taking, working context.Context, msg *nats.Msg) error {
	record, meta, err := c.Journal.Delivered(msg)
	if err != nil {
		return err
	}
	e := c.Inputs.Read(record)
	if !c.Shard.Owns(e.Session) {
		return msg.Ack() // its own shard's durable has it too
	}
	// One that is back well within AckWait was handed back, by a worker that the server could still hear.
	abandoned := meta.NumDelivered > 1 && c.Journal.Now().Sub(record.Time) > c.AckWait/2
	settle, err := c.Pool.Admit(taking, Delivery{Event: e, HasRival: abandoned})
	if err != nil {
		_ = msg.Nak() // stopping: let another worker have it now
		return err
	}
	c.held.Store(msg, nil)
	c.handlers.Go(func() {
		defer c.held.Delete(msg)
		if e.Kind == subject.Created {
			stack.Grow()
		}
		err := settle(working)
		if err == nil {
			_ = msg.Ack() // if it is lost, the input comes again and its answer is recognised
			return
		}
		if taking.Err() == nil && !errors.Is(err, ErrBusy) {
			c.Logger.Warn("an event will be tried again", "session", e.Session, "seq", record.Seq, "error", err)
		}
		_ = msg.NakWithDelay(c.redeliveryPause(taking))
	})
	return nil
}

// keepAlive tells the server that the held inputs are still being worked on, until ctx ends.
func (c *Consumer) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(c.AckWait / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for msg := range c.held.Range {
			_ = msg.(*nats.Msg).InProgress() // at worst it is delivered again, and recognised
		}
	}
}

// Durable finds the shard's durable, or makes it where it would neither lose nor redo anything.
func (c *Consumer) Durable(ctx context.Context) (jetstream.Consumer, error) {
	if _, err := c.Journal.Info(ctx); err != nil {
		return nil, err
	}
	name := c.Queue.DurableName(c.Shard)
	durable, err := c.Journal.Stream.Consumer(ctx, name)
	if err == nil {
		err = c.vet(ctx, durable.CachedInfo())
	}
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		var start uint64
		if start, err = c.Queue.StartOf(ctx, c.Journal); err != nil {
			return nil, err
		}
		durable, err = c.Journal.CreateDurable(ctx, jetstream.ConsumerConfig{
			Durable:        name,
			FilterSubjects: c.Journal.Namespace.Filters(c.Queue.Kinds...),
			DeliverPolicy:  jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:    start + 1,
			AckPolicy:      jetstream.AckExplicitPolicy,
			AckWait:        c.AckWait,
			MaxAckPending:  maxAckPending,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the consumer %s: %w", name, err)
	}
	return durable, nil
}

// vet deals with a durable whose state cannot be right, and then fails so that it is looked up again.
func (c *Consumer) vet(ctx context.Context, durable *jetstream.ConsumerInfo) error {
	tail, err := c.Journal.Tail(ctx)
	if err != nil {
		return err
	}
	if durable.Delivered.Stream > tail.Seq {
		return errors.Join(errors.New("it was past the end of the stream"), rewindTo(ctx, c.Journal, tail.Seq, c.Logger))
	}
	if durable.Delivered.Consumer > 0 {
		return nil
	}
	// With an emptied state file it starts from its beginning, among inputs whose answers may have expired.
	var noted uint64
	if err := c.Journal.Note(ctx, c.Queue.Name, &noted); err != nil || noted > tail.Seq {
		return err
	}
	if passed, err := c.Journal.Passed(ctx, durable, noted); err != nil || passed == noted {
		return err
	}
	return errors.Join(errors.New("it had lost its state"), remake(ctx, c.Journal, durable.Config, noted))
}

// redeliveryPause keeps an event that cannot be answered now from coming straight back.
func (c *Consumer) redeliveryPause(taking context.Context) time.Duration {
	if taking.Err() != nil {
		return 0
	}
	return c.AckWait / 5
}
