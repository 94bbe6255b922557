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
	readAheadEvents = 512
	// SkimmedSingly is how many events [Journal.Skim] asks for one by one, before a consumer is the cheaper way.
	SkimmedSingly = 16
	// ReaderLifetime is how long the server keeps the consumer of a reader that died before deleting it.
	ReaderLifetime = 5 * time.Second
	// scanPatience is how long a scan waits for its next event before checking that the event still exists.
	scanPatience = time.Second
)

// ErrStop, returned by a visitor, ends a scan early. The scan returns it.
var ErrStop = errors.New("scan stopped")

var (
	errIdle = errors.New("no event came")
	errEnd  = errors.New("the range has ended")
)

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
		err = j.read(ctx, span, scanPatience, nil, func(record Record) error {
			if record.Seq > span.Through {
				return errEnd
			}
			if err := visit(record); err != nil {
				return err
			}
			if span.After = record.Seq; span.After == span.Through {
				return errEnd
			}
			return nil
		})
		if errors.Is(err, errEnd) {
			return nil
		}
		if hasCode(err, codeTooManyConsumers) {
			return j.Walk(ctx, span, visit)
		}
		if !errors.Is(err, errIdle) && !errors.Is(err, errNoConsumer) {
			return err
		}
	}
}

// Skim is [Journal.Scan] for literal subjects that mostly hold few events in the range, and so seldom need a consumer.
func (j *Journal) Skim(ctx context.Context, span Range, visit func(Record) error) error {
	left := SkimmedSingly
	err := j.Walk(ctx, span, func(record Record) error {
		if left--; left < 0 {
			return errEnd
		}
		span.After = record.Seq
		return visit(record)
	})
	if errors.Is(err, errEnd) {
		return j.Scan(ctx, span, visit)
	}
	return err
}

// Follow visits the events on the subjects after a sequence, in order, as they come. It calls started once it is
// listening. It returns at the first doubt that it has seen them all: the caller verifies the stream and follows again.
func (j *Journal) Follow(ctx context.Context, subjects []string, after uint64, started func(), visit func(Record)) error {
	err := j.read(ctx, Range{Subjects: subjects, After: after}, math.MaxInt64, started, func(record Record) error {
		visit(record)
		return nil
	})
	if hasCode(err, codeTooManyConsumers) {
		return j.tooManyConsumers()
	}
	return err
}

// read is a consumer that never mends itself. The client's ordered consumer does, and so silently skips the start of
// a recreated stream.
func (j *Journal) read(ctx context.Context, span Range, patience time.Duration, started func(), visit func(Record) error) error {
	ctx, stop := j.UntilReconnect(ctx)
	defer stop()
	name := "taskbrief-reader-" + nuid.Next()
	defer j.deleteReader(ctx, name) // also when the reply to its creation was lost
	lifetime := ReaderLifetime
	if limit := j.Stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		lifetime = min(lifetime, limit)
	}
	consumer, err := j.Stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Name:              name,
		FilterSubjects:    span.Subjects,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       span.After + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		HeadersOnly:       span.HeadersOnly,
		InactiveThreshold: lifetime,
		MemoryStorage:     true,
		Replicas:          1,
	})
	if err != nil {
		return fmt.Errorf("start reading stream %s: %w", j.Name, err)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	idle := time.AfterFunc(patience, func() { end(errIdle) })
	defer idle.Stop()
	expected := uint64(0)
	return j.Pull(ctx, consumer, Puller{Prefetch: readAheadEvents, Started: started, Handle: func(msg *nats.Msg) error {
		idle.Stop()
		defer idle.Reset(patience)
		record, delivery, err := j.Delivered(msg)
		if err != nil {
			return err
		}
		if expected++; delivery.Sequence.Consumer != expected {
			return j.readError(fmt.Errorf("a delivery was lost before sequence %d", record.Seq))
		}
		return visit(record)
	}})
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
