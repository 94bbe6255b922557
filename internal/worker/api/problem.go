package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// problem is an error as RFC 9457 lays it out. Programs go by its code, so its type is always about:blank.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	Code   string `json:"code"`
	// Seq is set if the event is stored all the same.
	Seq uint64 `json:"seq,omitempty"`
}

func newProblem(status int, code, format string, args ...any) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (p *problem) Error() string { return p.Detail }

var queryCodes = map[int]string{
	http.StatusBadRequest: "invalid_field", http.StatusNotFound: "not_found", http.StatusRequestEntityTooLarge: "too_large",
	http.StatusTooManyRequests: "busy", http.StatusInternalServerError: "internal_error", http.StatusGatewayTimeout: "timeout",
}

func problemOf(err error) *problem {
	if known, is := errors.AsType[*problem](err); is {
		return known
	}
	if refusal, is := errors.AsType[*event.Error](err); is {
		return newProblem(http.StatusBadRequest, refusal.Code, "%s", refusal.Message)
	}
	if rejection, is := errors.AsType[*client.RejectedError](err); is {
		rejected := newProblem(http.StatusBadRequest, rejection.Code, "%s", rejection.Message)
		rejected.Seq = rejection.Seq
		return rejected
	}
	if refusal, is := errors.AsType[*rpc.Error](err); is {
		code := refusal.Reason
		if code == "" || code == strconv.Itoa(refusal.Code) {
			code = cmp.Or(queryCodes[refusal.Code], "unavailable")
		}
		return newProblem(refusal.Code, code, "%s", refusal.Message)
	}
	switch {
	case errors.Is(err, client.ErrTooLarge), errors.Is(err, nats.ErrMaxPayload):
		return newProblem(http.StatusRequestEntityTooLarge, "too_large", "%v", err)
	case errors.Is(err, client.ErrKeyReused):
		return newProblem(http.StatusUnprocessableEntity, "key_reused", "this Idempotency-Key has stored another body, so this one is not stored: give each event a key of its own")
	case errors.Is(err, context.DeadlineExceeded):
		return newProblem(http.StatusGatewayTimeout, "timeout", "no worker answered within %s: try again", patience)
	case errors.Is(err, nats.ErrNoResponders):
		err = client.ErrNoWorker
	}
	return newProblem(http.StatusServiceUnavailable, "unavailable", "%v", err)
}

func fail(w http.ResponseWriter, err error) {
	p := problemOf(err)
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	body, _ := plainjson.Marshal(p) // texts and numbers always encode
	send(w, p.Status, "application/problem+json", body)
}
