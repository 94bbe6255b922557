package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// receipt answers an event that is stored.
type receipt struct {
	Seq       uint64 `json:"seq"`
	Duplicate bool   `json:"duplicate"`
	// Warnings lists the optional fields that could not be used.
	Warnings []event.Warning `json:"warnings,omitempty"`
}

// storing returns the handler that stores one kind of event.
func storing(kind string) func(*api, request) (int, []byte, error) {
	return func(a *api, r request) (int, []byte, error) {
		input, refusal := inbound.ParseBody(kind, r.session, r.body)
		if refusal != nil {
			return 0, nil, refusal
		}
		options := []client.Option{
			client.WithKey(cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text())), client.WithTraceparent(r.Header.Get("traceparent")),
		}
		task, isTask := input.(event.Task)
		wait, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("wait"), strconv.FormatBool(r.URL.Query().Has("wait"))))
		switch {
		case err != nil, wait && !isTask:
			return 0, nil, newProblem(http.StatusBadRequest, "invalid_field", "wait is true or false, and only a task can be waited for")
		case wait:
			return a.waitForBrief(r, task, options)
		}
		stored, err := a.publish(r, input, options)
		if err != nil {
			return 0, nil, err
		}
		reply, err := plainjson.Marshal(receipt{Seq: stored.Seq, Duplicate: stored.Duplicate, Warnings: event.WarningsOf(input)})
		return http.StatusAccepted, reply, err
	}
}

func (a *api) publish(r request, input event.Input, options []client.Option) (client.Receipt, error) {
	// A document in several parts is finished even if its sender hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
	defer cancel()
	stored, err := a.client.Publish(ctx, r.session, input, options...)
	if err != nil && stored.Uncertain {
		return stored, newProblem(http.StatusServiceUnavailable, "unconfirmed", "%v; it may be stored nevertheless: send it again with the same Idempotency-Key", err)
	}
	return stored, err
}

func (a *api) waitForBrief(r request, task event.Task, options []client.Option) (int, []byte, error) {
	if !a.waiting.TryAcquire(1) {
		return 0, nil, newProblem(http.StatusTooManyRequests, "busy", "%d requests are waiting for their briefs, and this task was not stored: try again", a.MaxWaiting)
	}
	defer a.waiting.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), a.Wait)
	defer cancel()
	ready, err := a.client.Brief(ctx, r.session, task, options...)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// The key keeps this from storing the task twice. It tells whether the task is stored, and where.
		stored, err := a.publish(r, task, options)
		if err != nil {
			return 0, nil, err
		}
		late := newProblem(http.StatusGatewayTimeout, "wait_timeout", "the task is stored, but had no brief after %s: it will still get its task.ready", a.Wait)
		late.Seq = stored.Seq
		return 0, nil, late
	}
	if err != nil {
		return 0, nil, err
	}
	reply, err := ready.MarshalJSON()
	return http.StatusOK, reply, err
}
