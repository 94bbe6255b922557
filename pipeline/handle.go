package pipeline

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/trace"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

// settle answers an input, or rejects it. An error asks for another try.
func (a *answerer) settle(ctx, taking context.Context, d answer.Delivery) error {
	kind, _ := a.journal.Namespace.Split(d.Subject)
	a.metrics.inputs.WithLabelValues(kind).Inc()
	ctx, span := startSpan(ctx, d, kind)
	defer span.End()

	input, refusal := inbound.Parse(a.journal.Namespace, d.Record)
	if waiting.Holds(d.Record, input) {
		return a.waiting.Took(ctx, d, input) // it is acknowledged now, and answered by serveReleased
	}
	task, _ := input.(event.Task)
	return a.guard(ctx, span, d, readyTask{Task: task, since: d.Time}, func() error {
		if refusal != nil {
			return refusal
		}
		return a.handle(ctx, taking, d, input)
	})
}

// guard runs the work that answers an input, and answers it in another way after a panic or an [event.Error].
// The task is empty for any other input.
func (a *answerer) guard(ctx context.Context, span trace.Span, d answer.Delivery, task readyTask, work func() error) error {
	err := fault.Catch(func() error {
		if a.beforeHandle != nil {
			a.beforeHandle(d.Record)
		}
		return work()
	})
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

// handle answers a valid input. An [event.Error] asks for its rejection.
func (a *answerer) handle(ctx, taking context.Context, d answer.Delivery, input event.Input) error {
	a.retention.Note(d, input)
	switch input := input.(type) {
	case event.Task:
		return a.serveTask(ctx, d, input)
	case event.Result:
		return a.waiting.Took(ctx, d, input)
	case event.Forget:
		// An erasure can take minutes and is resumable, so it does not hold up a stopping worker.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(taking, cancel)()
		if err := errors.Join(a.waiting.Took(ctx, d, input), a.waiting.Flush(ctx, d)); err != nil {
			return errors.Join(err, a.retention.MakeRoomForAnswers(ctx, d, input))
		}
		return a.retention.Forget(ctx, d, input)
	}
	return nil // a valid result or document needs no answer, and every worker's follower indexes it
}

// afterPanic keeps a fault of ours from costing a task, or from repeating for ever.
func (a *answerer) afterPanic(ctx context.Context, d answer.Delivery, task readyTask, cause error) error {
	a.logger.Error("handling an event panicked", "session", d.Session, "seq", d.Seq, fault.Attr(cause))
	if task.ID != "" {
		err := fault.Catch(func() error {
			return a.publishReady(ctx, d, task, a.enricher.Brief(ctx, failingSessions, task.Task, enrich.AfterWait(task.waited)))
		})
		if !fault.IsPanic(err) {
			return err
		}
	}
	return &event.Error{Code: answer.CodeInternal, ID: task.ID, Message: "the worker failed on this event: report it with the worker's log"}
}

// failingSessions gives a task the brief that needs no index.
func failingSessions(context.Context, string) (search.Searcher, error) {
	return nil, errors.New("the worker failed while building this brief")
}

func (a *answerer) reject(ctx context.Context, d answer.Delivery, refusal *event.Error) error {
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
