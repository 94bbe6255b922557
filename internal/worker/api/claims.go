package api

import (
	"context"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxClaiming bounds the claims that wait, so that they leave half of the places to other requests.
const maxClaiming = maxServing / 2

// claim passes a claim on. If its client goes away meanwhile, the worker finds nobody listening, and hands the task back.
func (a *api) claim(r request) (int, []byte, error) {
	asked, err := event.DecodeClaimRequest(r.body)
	if err != nil {
		return 0, nil, err
	}
	if asked, err = r.confine(asked); err != nil {
		return 0, nil, err
	}
	body, err := plainjson.Marshal(asked)
	if err != nil {
		return 0, nil, err
	}
	if !a.Conn.IsConnected() {
		return 0, nil, nats.ErrConnectionReconnecting
	}
	if !a.claiming.TryAcquire(1) {
		return 0, nil, newProblem(http.StatusTooManyRequests, "busy", "%d claims are waiting already: try again, or start another worker", maxClaiming)
	}
	defer a.claiming.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(asked.Wait)+patience)
	defer cancel()
	reply, err := rpc.Await(ctx, a.Conn, a.Namespace.Query("claim", ""), body)
	if string(reply) == "{}" {
		return http.StatusNoContent, nil, nil
	}
	return http.StatusOK, reply, err
}

// onClaim returns the handler of a call on the claim that the path names.
func onClaim(name string) func(*api, request) (int, []byte, error) {
	return func(a *api, r request) (int, []byte, error) {
		body, err := event.WithClaim(r.body, r.PathValue("claim"))
		if err != nil {
			return 0, nil, err
		}
		return a.ask(r.Context(), a.Namespace.Query(name, ""), body)
	}
}
