package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/internal/plainjson"
	"github.com/taskbrief/taskbrief/internal/retry"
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

// outbox stores each input's answer exactly once.
type outbox struct {
	*ledger
	refusal atomic.Pointer[refusal]
}

type refusal struct {
	err error
	at  time.Time
}

func newOutbox(j *journal.Journal) *outbox { return &outbox{ledger: newLedger(j)} }

// send stores an input's answer, and reports whether this call was the one that did.
func (o *outbox) send(ctx context.Context, input journal.Position, msg *nats.Msg) (sent bool, err error) {
	err = retry.For(ctx, sendPatience, func() error {
		// Asked before each attempt: this worker may have been paused since the last.
		if answered, err := o.answered(ctx, input); answered || err != nil {
			return err
		}
		attempt, cancel := context.WithTimeout(ctx, attemptPatience)
		defer cancel()
		repeated, err := o.journal.Append(attempt, msg)
		if err != nil {
			o.refusal.Store(&refusal{err: err, at: time.Now()})
			return err
		}
		o.refusal.Store(nil)
		sent = !repeated
		return nil
	})
	return sent, err
}

// health says why answers are not being stored, if they are not.
func (o *outbox) health() error {
	if last := o.refusal.Load(); last != nil && time.Since(last.at) < refusalMemory {
		return fmt.Errorf("the stream is not taking answers: %w", last.err)
	}
	return nil
}

// answerTo starts an answer. No header is copied from the input but its trace: a Nats-* header would act again.
func answerTo(ctx context.Context, d delivery, subject string) *nats.Msg {
	msg := nats.NewMsg(subject)
	// The time keeps the id unique when a recreated stream hands out the same sequence.
	msg.Header.Set(jetstream.MsgIDHeader, answerIDPrefix+strconv.FormatUint(d.Seq, 10)+"-"+strconv.FormatInt(d.Time.UnixNano(), 36))
	injectTrace(ctx, msg.Header)
	return msg
}

// inputOf returns the sequence of the input that a stored answer belongs to.
func inputOf(answer journal.Record) (seq uint64, ours bool) {
	rest, ours := strings.CutPrefix(answer.Header.Get(jetstream.MsgIDHeader), answerIDPrefix)
	digits, _, _ := strings.Cut(rest, "-")
	seq, err := strconv.ParseUint(digits, 10, 64)
	return seq, ours && err == nil
}

// headerBytes is what a message's headers take of the payload limit.
func headerBytes(msg *nats.Msg) int {
	return (&nats.Msg{Header: msg.Header}).Size()
}

func encode(value any) ([]byte, error) {
	body, err := plainjson.Marshal(value)
	if err != nil {
		return nil, errors.New("encode an answer: " + err.Error())
	}
	return body, nil
}
