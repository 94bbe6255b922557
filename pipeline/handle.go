package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/inbound"
	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Codes of the rejections that a valid input can meet.
const (
	codeTooLarge = "too_large"
	codeInternal = "internal_error"
)

// delivery is an input in a handler's hands. Its session is empty if it names no usable one.
type delivery struct {
	journal.Record
	session string
}

// settle is the one place where an input is acknowledged, rejected or left to be tried again.
func (c *consumer) settle(taking, working context.Context, msg *nats.Msg, d delivery) {
	kind, _ := c.ns.Split(d.Subject)
	c.metrics.inputs.WithLabelValues(kind).Inc()
	ctx, span := startSpan(working, d, kind)
	defer span.End()

	err := c.handle(ctx, taking, d)
	if fault := (*event.Error)(nil); errors.As(err, &fault) {
		err = c.reject(ctx, d, fault)
	}
	if err == nil {
		_ = msg.Ack() // if it is lost, the input comes again and its answer is recognised
		return
	}
	failSpan(span, err)
	c.metrics.retries.Inc()
	if taking.Err() == nil {
		c.logger.Warn("an event will be tried again", "session", d.session, "seq", d.Seq, "error", err)
	}
	_ = msg.NakWithDelay(c.redeliveryPause(taking))
}

// handle answers one input. An [event.Error] asks for its rejection, and any other error for another try.
func (s *service) handle(ctx, taking context.Context, d delivery) (err error) {
	var input event.Input
	defer func() {
		if cause := recover(); cause != nil {
			err = s.afterPanic(ctx, d, input, cause)
		}
	}()
	input, fault := inbound.Parse(s.ns, d.Record)
	if s.config.beforeHandle != nil {
		s.config.beforeHandle(d.Record)
	}
	if fault != nil {
		return fault
	}
	s.pruner.Note(d.session, d.Position, input)
	switch input := input.(type) {
	case event.Task:
		return s.serveTask(ctx, d, input)
	case event.Forget:
		// An erasure can take minutes and is resumable, so it does not hold up a stopping worker.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(taking, cancel)()
		return s.serveForget(ctx, d, input)
	}
	return nil // a valid result or document needs no answer, and every worker's follower indexes it
}

// afterPanic keeps a fault of ours from costing a task, or from repeating for ever.
func (s *service) afterPanic(ctx context.Context, d delivery, input event.Input, cause any) (err error) {
	// The panic's value could quote the event, so only its type is logged.
	s.logger.Error("handling an event panicked", "session", d.session, "seq", d.Seq, "panic", fmt.Sprintf("%T", cause), "stack", string(debug.Stack()))
	fault := &event.Error{Code: codeInternal, Message: "the worker failed on this event: report it with the worker's log"}
	task, isTask := input.(event.Task)
	if !isTask {
		return fault
	}
	defer func() {
		if fault.ID = task.ID; recover() != nil {
			err = fault
		}
	}()
	return s.publishReady(ctx, d, task, s.enricher.Brief(ctx, failingSessions, task))
}

func (s *service) reject(ctx context.Context, d delivery, fault *event.Error) error {
	body, err := encode(event.Rejected{
		Code: fault.Code, Message: fault.Message, Subject: d.Subject, Stream: s.journal.Name, Seq: d.Seq, ID: fault.ID,
	})
	if err != nil {
		return err
	}
	msg := answerTo(ctx, d, s.ns.Event(subject.Rejected, cmp.Or(d.session, subject.NoSession)))
	msg.Data = body
	sent, err := s.outbox.send(ctx, d.Position, msg)
	if sent {
		s.metrics.rejected.WithLabelValues(fault.Code).Inc()
		s.logger.Warn("rejected an event", "session", d.session, "seq", d.Seq, "code", fault.Code)
	}
	return err
}
