package pipeline

import (
	"context"
	"errors"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// settle answers an input, or rejects it. An error asks for another try.
func (a *answerer) settle(ctx, taking context.Context, d answer.Delivery) error {
	if !d.IsReleased() {
		a.metrics.inputs.WithLabelValues(d.Kind).Inc()
	}
	ctx, span := startSpan(ctx, d)
	defer span.End()
	task, _ := inbound.As[event.Task](d.Event)
	if task.Waits() && !d.IsReleased() {
		return a.waiting.Accept(ctx, d.Seq) // it is acknowledged now, and comes back here when its wait ends
	}
	err := fault.Catch(func() error { return a.handle(ctx, taking, d) })
	if fault.IsPanic(err) {
		err = a.afterPanic(ctx, d, task, err)
	}
	if refusal, refused := errors.AsType[*event.Error](err); refused {
		err = a.reject(ctx, d, refusal)
	}
	if err != nil {
		failSpan(span, err)
		a.metrics.retries.Inc()
	}
	return err
}

// handle answers an input. An [event.Error] asks for its rejection.
func (a *answerer) handle(ctx, taking context.Context, d answer.Delivery) error {
	if a.beforeHandle != nil {
		a.beforeHandle(d.Record)
	}
	input, refusal := d.Input()
	if refusal != nil {
		return refusal
	}
	if void, err := a.claims.DiscardIfVoid(ctx, d.Event, input); void || err != nil {
		return err
	}
	a.retention.Note(d.Event)
	if warnings := event.WarningsOf(input); len(warnings) > 0 && d.Kind != subject.Created { // a task's are in its brief
		a.logger.Warn("ignored a field of an event", "session", d.Session, "seq", d.Seq, "reason", warnings[0].Message)
	}
	switch input := input.(type) {
	case event.Task:
		return a.serveTask(ctx, d, input)
	case event.Result:
		a.waiting.Took(d.Seq)
	case event.Forget:
		a.waiting.Took(d.Seq)
		return a.serveForget(ctx, taking, d, input)
	}
	return nil // a valid result or document needs no answer, and every worker's follower applies it
}

// serveForget ends with taking: an erasure can take minutes and is resumable, so it does not hold up a stopping worker.
func (a *answerer) serveForget(ctx, taking context.Context, d answer.Delivery, forget event.Forget) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(taking, cancel)()
	if err := a.waiting.Flush(ctx, d.Event); err != nil {
		return errors.Join(err, a.retention.MakeRoomForAnswers(ctx, d, forget))
	}
	return a.retention.Forget(ctx, d, forget)
}

// afterPanic keeps a fault of ours from costing a task, or from repeating for ever. The task is empty for any other input.
func (a *answerer) afterPanic(ctx context.Context, d answer.Delivery, task event.Task, cause error) error {
	a.logger.Error("handling an event panicked", "session", d.Session, "seq", d.Seq, fault.Attr(cause))
	if task.ID != "" {
		err := fault.Catch(func() error {
			brief, standing, err := a.briefer.WithoutIndex(ctx, a.requestFor(d, task), errors.New("the worker failed while building this brief"))
			if err != nil {
				return err
			}
			return a.publishReady(ctx, d, event.Ready{Task: task, Brief: brief}, standing)
		})
		if !fault.IsPanic(err) {
			return err
		}
	}
	return &event.Error{Code: answer.CodeInternal, ID: task.ID, Message: "the worker failed on this event: report it with the worker's log"}
}

func (a *answerer) reject(ctx context.Context, d answer.Delivery, refusal *event.Error) error {
	if err := a.claims.Reject(ctx, d.Event, refusal); err != nil {
		return err
	}
	sent, err := a.outbox.Send(ctx, d, subject.Rejected, func(int) ([]byte, error) {
		return plainjson.Marshal(event.Rejected{
			Code: refusal.Code, Message: refusal.Message, Subject: d.Subject, Stream: a.journal.Name, Seq: d.Seq, ID: refusal.ID,
		})
	})
	if sent {
		a.metrics.rejected.WithLabelValues(refusal.Code).Inc()
		a.logger.Warn("rejected an event", "session", d.Session, "seq", d.Seq, "code", refusal.Code)
	}
	return err
}
