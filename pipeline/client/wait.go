package client

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// lookEvery is how often a wait reads the stream, for an answer that its subscription missed.
const lookEvery = time.Second

// RejectedError is a worker's rejection of an input.
type RejectedError struct{ event.Rejected }

func (e *RejectedError) Error() string { return "rejected: " + e.Message }

// Brief publishes a task and waits for its ready event, or for a [*RejectedError].
// It waits until ctx ends, also while no worker runs; the task then stays stored.
func (c *Client) Brief(ctx context.Context, session string, task event.Task, options ...Option) (event.Ready, error) {
	return publishAndWait(ctx, c, outgoing(session, task, options), subject.Ready,
		func(ready event.Ready) uint64 { return ready.Brief.Seq })
}

// Forget publishes a forget and waits until it is complete, as [Client.Brief] does.
func (c *Client) Forget(ctx context.Context, session string, forget event.Forget, options ...Option) (event.Forgotten, error) {
	return publishAndWait(ctx, c, outgoing(session, forget, options), subject.Forgotten,
		func(forgotten event.Forgotten) uint64 { return forgotten.Seq })
}

// wait looks for the answer to one stored input.
type wait[T any] struct {
	answerSubject, rejectedSubject string
	seqOf                          func(T) uint64
	seq                            uint64 // set before stored is closed
	stored                         chan struct{}
	outcome                        chan outcome[T]
}

type outcome[T any] struct {
	answer T
	err    error
}

func publishAndWait[T any](ctx context.Context, c *Client, out Outgoing, answerKind string, seqOf func(T) uint64) (none T, err error) {
	messages, _, err := c.encode(out)
	if err != nil {
		return none, err
	}
	_, session := c.ns.Split(messages[0].Subject)
	w := &wait[T]{
		answerSubject: c.ns.Event(answerKind, session), rejectedSubject: c.ns.Event(subject.Rejected, session),
		seqOf: seqOf, stored: make(chan struct{}), outcome: make(chan outcome[T], 1),
	}
	var looking sync.WaitGroup
	defer looking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// A plain subscription, not a consumer: a stream takes only 1,000 of those.
	for _, answers := range []string{w.answerSubject, w.rejectedSubject} {
		subscription, err := c.conn.Subscribe(answers, func(msg *nats.Msg) {
			select {
			case <-w.stored:
				w.offer(msg.Subject, msg.Data)
			case <-ctx.Done():
			}
		})
		if err != nil {
			return none, err
		}
		defer func() { _ = subscription.Unsubscribe() }() // fails only on a closed connection
	}
	receipt, err := c.store(ctx, messages[0])
	if err != nil {
		return none, err
	}
	w.seq = receipt.Seq
	close(w.stored)
	looking.Go(func() { w.look(ctx, c, receipt.Duplicate) })

	select {
	case got := <-w.outcome:
		return got.answer, got.err
	case <-ctx.Done():
		return none, fmt.Errorf("stored as event %d, but no worker has answered yet: %w", w.seq, ctx.Err())
	}
}

// offer ends the wait if an output is the answer to its input.
func (w *wait[T]) offer(from string, data []byte) {
	if from == w.rejectedSubject {
		var rejected event.Rejected
		if json.Unmarshal(data, &rejected) == nil && rejected.Seq == w.seq {
			w.end(outcome[T]{err: &RejectedError{rejected}})
		}
		return
	}
	var answer T
	if json.Unmarshal(data, &answer) == nil && w.seqOf(answer) == w.seq {
		w.end(outcome[T]{answer: answer})
	}
}

func (w *wait[T]) end(got outcome[T]) {
	select {
	case w.outcome <- got:
	default:
	}
}

// look reads the stream for an answer that came before the subscription, or during a reconnect.
func (w *wait[T]) look(ctx context.Context, c *Client, atOnce bool) {
	read := map[string]uint64{w.answerSubject: w.seq, w.rejectedSubject: w.seq}
	for ; ; atOnce = false {
		if !atOnce {
			select {
			case <-ctx.Done():
				return
			case <-time.After(lookEvery):
			}
		}
		if c.conn.IsClosed() {
			w.end(outcome[T]{err: nats.ErrConnectionClosed})
			return
		}
		stream, err := c.findStream(ctx)
		if err != nil {
			continue
		}
		for answers := range read {
			for {
				record, found, _ := stream.Next(ctx, answers, read[answers]) // after a failure, the next look goes on
				if !found {
					break
				}
				read[answers] = record.Seq
				w.offer(record.Subject, record.Data)
			}
		}
	}
}
