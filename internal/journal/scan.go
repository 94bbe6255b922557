package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	// A reader's prefetch is bounded in events and in bytes.
	readAheadEvents = 512
	readAheadBytes  = 16 << 20
	// readerLifetime is how long the server keeps the consumer of a reader that died before deleting it.
	readerLifetime = 5 * time.Second
	// scanPatience is how long a scan waits for its next event before checking that the event still exists.
	scanPatience = time.Second

	pullExpiry    = 10 * time.Second
	pullHeartbeat = time.Second
)

// ErrStop, returned by a visitor, ends a scan early. The scan returns it.
var ErrStop = errors.New("scan stopped")

var errReconnected = errors.New("the connection was re-established")

// Range picks the events on some subjects with a sequence above After, up to and including Through.
type Range struct {
	Subjects []string
	After    uint64
	// Through, when 0, means whatever is stored by now.
	Through     uint64
	HeadersOnly bool
}

// Scan visits every event in the range, in order.
func (j *Journal) Scan(ctx context.Context, span Range, visit func(Record) error) error {
	if span.Through == 0 {
		span.Through = math.MaxUint64
	}
	for {
		// Only the leader knows where the range ends: a consumer with nothing pending may sit on a lagging replica.
		last, err := j.Last(ctx, span.Subjects...)
		if err != nil {
			return err
		}
		if span.Through = min(span.Through, last.Seq); span.After >= span.Through {
			return nil
		}
		err = j.read(ctx, span, scanPatience, nil, func(record Record) (bool, error) {
			if record.Seq > span.Through {
				return true, nil
			}
			span.After = record.Seq
			return record.Seq == span.Through, visit(record)
		})
		if !errors.Is(err, errIdle) {
			return err
		}
	}
}

// Follow visits the events on the subjects after a sequence, in order, as they come. It calls started once it is
// listening. It returns at the first doubt that it has seen them all: the caller verifies the stream and follows again.
func (j *Journal) Follow(ctx context.Context, subjects []string, after uint64, started func(), visit func(Record)) error {
	return j.read(ctx, Range{Subjects: subjects, After: after}, 0, started, func(record Record) (bool, error) {
		visit(record)
		return false, nil
	})
}

var errIdle = errors.New("no event came")

// read is a consumer that never mends itself. The client's ordered consumer does, and so silently skips the start of
// a recreated stream.
func (j *Journal) read(ctx context.Context, span Range, patience time.Duration, started func(), visit func(Record) (done bool, err error)) error {
	ctx, stop := j.UntilReconnect(ctx)
	defer stop()
	name := "taskbrief-reader-" + nuid.Next()
	defer j.deleteReader(ctx, name) // also when the reply to its creation was lost
	consumer, err := j.Stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Name:              name,
		FilterSubjects:    span.Subjects,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       span.After + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		HeadersOnly:       span.HeadersOnly,
		InactiveThreshold: readerLifetime,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return fmt.Errorf("start reading stream %s: %w", j.Name, err)
	}
	messages, err := Pull(consumer, jetstream.PullMaxMessagesWithBytesLimit(readAheadEvents, max(readAheadBytes, 2*j.MaxEventBytes())))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	if started != nil {
		started()
	}
	var wait []jetstream.NextOpt
	if patience > 0 {
		wait = append(wait, jetstream.NextMaxWait(patience))
	}
	for expected := uint64(1); ; expected++ {
		msg, err := messages.Next(wait...)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, nats.ErrTimeout):
			return errIdle
		case err != nil:
			return fmt.Errorf("read stream %s: %w", j.Name, err)
		}
		record, delivery, err := Delivered(msg)
		if err != nil {
			return err
		}
		if delivery != expected {
			return fmt.Errorf("read stream %s: a delivery was lost before sequence %d", j.Name, record.Seq)
		}
		if done, err := visit(record); done || err != nil {
			return err
		}
	}
}

// deleteReader frees a consumer at once, because a stream takes only 1,000.
func (j *Journal) deleteReader(ctx context.Context, name string) {
	if !j.conn.IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = j.Stream.DeleteConsumer(ctx, name) // it expires by itself otherwise
}

// Pull starts taking a consumer's messages. Next fails within two seconds of the consumer going silent.
func Pull(consumer jetstream.Consumer, prefetch jetstream.PullMessagesOpt) (jetstream.MessagesContext, error) {
	return consumer.Messages(prefetch, jetstream.PullExpiry(pullExpiry), jetstream.PullHeartbeat(pullHeartbeat))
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
