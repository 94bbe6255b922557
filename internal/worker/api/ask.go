package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// asking returns the handler of a session's query. It decodes the body for its scopes, and to refuse it with a code, which a
// worker's error does not carry.
func asking[Request any](name string, decode func([]byte) (Request, error)) func(*api, request) (int, []byte, error) {
	return func(a *api, r request) (int, []byte, error) {
		asked, err := decode(r.body)
		if err != nil {
			return 0, nil, err
		}
		if err := cmp.Or(inbound.CheckQuery(r.session, r.body), r.checkScopes(asked)); err != nil {
			return 0, nil, err
		}
		return a.ask(r.Context(), a.Namespace.Query(name, r.session), r.body)
	}
}

func (a *api) enrich(r request) (int, []byte, error) {
	if _, err := r.input(subject.Created); err != nil {
		return 0, nil, err
	}
	return a.ask(r.Context(), a.Namespace.Query("enrich", r.session), r.body)
}

func (a *api) status(r request) (int, []byte, error) {
	fields := map[string]string{}
	for name := range r.URL.Query() {
		fields[name] = r.URL.Query().Get(name)
	}
	body, err := json.Marshal(fields)
	if err == nil {
		_, err = event.DecodeStatusRequest(body)
	}
	if err != nil {
		return 0, nil, err
	}
	return a.ask(r.Context(), a.Namespace.Query("status", ""), body)
}

// ask passes a query and its reply on as they are.
func (a *api) ask(ctx context.Context, to string, body []byte) (int, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if !a.Conn.IsConnected() {
		return 0, nil, nats.ErrConnectionReconnecting
	}
	reply, err := rpc.Call(ctx, a.Conn, to, body)
	return http.StatusOK, reply, err
}
