package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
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
		input, err := r.input(kind)
		if err != nil {
			return 0, nil, err
		}
		options := []client.Option{keyOf(r), client.WithTraceparent(r.Header.Get("traceparent"))}
		if run := r.URL.Query().Get("run"); run != "" {
			if seq, _ := strconv.ParseUint(run, 10, 64); seq == 0 || kind != subject.Result {
				return 0, nil, newProblem(http.StatusBadRequest, "invalid_field", "run is a task's seq in the graph, and only a result takes it")
			}
			options = append(options, client.WithHeader(nats.Header{subject.RunHeader: {run}}))
		}
		wait, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("wait"), strconv.FormatBool(r.URL.Query().Has("wait"))))
		switch {
		case err != nil, wait && kind != subject.Created && kind != subject.Forget:
			return 0, nil, newProblem(http.StatusBadRequest, "invalid_field", "wait is true or false, and only a task or a forget can be waited for")
		case wait:
			return a.waitForAnswer(r, input, options)
		}
		stored, err := a.publish(r, input, options)
		if err != nil {
			return 0, nil, err
		}
		reply, err := plainjson.Marshal(receipt{Seq: stored.Seq, Duplicate: stored.Duplicate, Warnings: event.WarningsOf(input)})
		return http.StatusAccepted, reply, err
	}
}

// input reads the body as a worker will, and holds it against the token.
func (r request) input(kind string) (event.Input, error) {
	input, refusal := inbound.ParseBody(kind, r.session, r.body)
	if refusal != nil {
		return nil, refusal
	}
	return input, r.checkScopes(input)
}

// keyOf reads the header Idempotency-Key. Its standard has it in quotes, and many clients send it bare.
func keyOf(r request) client.Option {
	key := r.Header.Get("Idempotency-Key")
	if unquoted, err := strconv.Unquote(key); err == nil && key[0] == '"' {
		key = unquoted
	}
	if key == "" {
		return client.WithKey(rand.Text())
	}
	return client.WithStrictKey(key)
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

func (a *api) waitForAnswer(r request, input event.Input, options []client.Option) (int, []byte, error) {
	if !a.waiting.TryAcquire(1) {
		return 0, nil, newProblem(http.StatusTooManyRequests, "busy", "%d requests are waiting for their answers, and this event was not stored: try again", a.MaxWaiting)
	}
	defer a.waiting.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), a.Wait)
	defer cancel()
	reply, err := a.answer(ctx, r, input, options)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// The key keeps this from storing the event twice. It tells whether the event is stored, and where.
		stored, err := a.publish(r, input, options)
		if err != nil {
			return 0, nil, err
		}
		late := newProblem(http.StatusGatewayTimeout, "wait_timeout", "the event is stored, but had no answer after %s: it will still get its task.ready or task.forgotten", a.Wait)
		late.Seq = stored.Seq
		return 0, nil, late
	}
	return http.StatusOK, reply, err
}

// answer stores a task or a forget, and returns the event with which a worker answers it.
func (a *api) answer(ctx context.Context, r request, input event.Input, options []client.Option) ([]byte, error) {
	if forget, isForget := input.(event.Forget); isForget {
		forgotten, err := a.client.Forget(ctx, r.session, forget, options...)
		if err != nil {
			return nil, err
		}
		return plainjson.Marshal(r.reportFor(forgotten))
	}
	if err := r.checkVerb(gate.Read); err != nil {
		return nil, err
	}
	ready, err := a.client.Brief(ctx, r.session, input.(event.Task), options...)
	if err != nil {
		return nil, err
	}
	return ready.MarshalJSON()
}
