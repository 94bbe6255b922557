// Package answer gives each input exactly one answer. It knows which shard an input belongs to, how far the workers have
// come, and whether an input has been answered already.
package answer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// sendPatience is how long an answer is retried before its input goes back to the stream.
	sendPatience = 10 * time.Second
	// attemptPatience is short because an acknowledgement lost with a leader never comes, and repeating is safe.
	attemptPatience = 2 * time.Second
	// refusalMemory is how long a refused answer counts against readiness, if no other answer follows it.
	refusalMemory = 15 * time.Second

	answerIDPrefix = "taskbrief-"
)

// The codes of the rejections that a valid input can meet.
const (
	CodeTooLarge = "too_large"
	CodeInternal = "internal_error"
)

// Outbox stores each input's answer exactly once.
type Outbox struct {
	*ledger
	batcher *journal.Batcher
	refusal atomic.Pointer[refusal]
}

type refusal struct {
	err error
	at  time.Time
}

// NewOutbox returns the outbox of a stream.
func NewOutbox(j *journal.Journal) *Outbox {
	return &Outbox{ledger: newLedger(j), batcher: journal.NewBatcher(j, attemptPatience)}
}

// Answered reports whether an input has an answer. If not, the stream will refuse a second one that is published now.
func (o *Outbox) Answered(ctx context.Context, d Delivery) (bool, error) {
	if o.isRecent(d.UnansweredAt) {
		return false, nil
	}
	return o.has(ctx, d.Position)
}

// Send stores an input's answer of some kind, and reports whether this call was the one that did. It tells encode how
// many bytes the body may take.
func (o *Outbox) Send(ctx context.Context, d Delivery, kind string, encode func(limit int) ([]byte, error)) (sent bool, err error) {
	return o.send(ctx, d, kind, func(msg *nats.Msg, limit int) (err error) {
		msg.Data, err = encode(limit)
		return err
	})
}

// SendReady is [Outbox.Send] for a task's ready event, which gets the task's own headers.
func (o *Outbox) SendReady(ctx context.Context, d Delivery, ready event.Ready) (sent bool, err error) {
	return o.send(ctx, d, subject.Ready, func(msg *nats.Msg, limit int) error {
		own := d.OwnHeader()
		// The trace is there already, and may name the worker's span.
		maps.DeleteFunc(own, func(name string, _ []string) bool { return Carrier(msg.Header).Get(name) != "" })
		body, carried, err := FitReadyWithHeader(ready, limit, inbound.HeaderBytes(own))
		if carried {
			maps.Copy(msg.Header, own)
		}
		msg.Data = body
		return err
	})
}

// send tells fill how many bytes it may add to the message.
func (o *Outbox) send(ctx context.Context, d Delivery, kind string, fill func(msg *nats.Msg, limit int) error) (sent bool, err error) {
	msg := nats.NewMsg(o.journal.Namespace.Event(kind, cmp.Or(d.Session, subject.NoSession)))
	// The time keeps the id unique when a recreated stream hands out the same sequence.
	input := strconv.FormatUint(d.Seq, 10) + "-" + strconv.FormatInt(d.Time.UnixNano(), 36)
	msg.Header.Set(jetstream.MsgIDHeader, answerIDPrefix+input)
	fence := fenceOf(o.journal.Namespace, input)
	hasRival := d.HasRival
	if o.usesFences() {
		o.journal.ExpectLast(msg, fence, 0)
	}
	propagation.TraceContext{}.Inject(ctx, Carrier(msg.Header))
	if err := fill(msg, o.journal.MaxEventBytes()-inbound.HeaderBytes(msg.Header)); err != nil {
		return false, err
	}
	if d.Place != nil && o.batcher.Takes(msg) {
		d.StepAside() // the next batch is made while this one is stored
	}
	err = retry.For(ctx, sendPatience, func() error {
		// Asked before each attempt: this worker may have been paused since the last.
		if answered, err := o.Answered(ctx, d); answered || err != nil {
			return err
		}
		repeated, err := o.appendUnlessFenced(ctx, msg, fence, hasRival)
		if err != nil {
			hasRival = hasRival || mayBeUnderWay(err)
			o.refusal.Store(&refusal{err: err, at: time.Now()})
			return err
		}
		o.refusal.Store(nil)
		sent = !repeated
		return nil
	})
	if err == nil && hasRival && o.usesFences() {
		o.putUpFence(ctx, fence)
	}
	return sent, err
}

// Health says why answers are not being stored, if they are not.
func (o *Outbox) Health() error {
	if last := o.refusal.Load(); last != nil && time.Since(last.at) < refusalMemory {
		return fmt.Errorf("the stream is not taking answers: %w", last.err)
	}
	return nil
}

// InputOf returns the sequence of the input that a stored answer belongs to.
func InputOf(answer journal.Record) (seq uint64, ours bool) {
	rest, ours := strings.CutPrefix(answer.Header.Get(jetstream.MsgIDHeader), answerIDPrefix)
	digits, _, _ := strings.Cut(rest, "-")
	seq, err := strconv.ParseUint(digits, 10, 64)
	return seq, ours && err == nil
}
