package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var (
	// ErrCancelled says that a claimed task has been cancelled, so its work should stop.
	ErrCancelled = errors.New("the task was cancelled")
	// ErrLost says that a claim no longer holds its task, which may be running elsewhere.
	ErrLost = errors.New("the claim was lost")
)

// Claim is a hold on one task. It ends with [Claim.Finish] or [Claim.Release], or when a lease passes without a heartbeat.
// Its calls fail with [ErrCancelled] or [ErrLost], and then store nothing.
type Claim struct {
	// Task has a brief that was made for this claim.
	Task event.Ready
	// Traceparent is the task's W3C trace context, if it has one.
	Traceparent string
	// Header holds the task's own headers.
	Header nats.Header
	Lease  time.Duration

	client *Client
	token  string
}

// Claim takes a task, or returns nil if none comes within the request's Wait. Call it when there is room to run one.
func (c *Client) Claim(ctx context.Context, request event.ClaimRequest) (*Claim, error) {
	body, err := plainjson.Marshal(request)
	if err == nil {
		_, err = event.DecodeClaimRequest(body)
	}
	if err != nil {
		return nil, err
	}
	var reply event.Claim
	err = c.retry(ctx, c.retryFor, func() error {
		attempt, cancel := c.attempt(ctx, time.Duration(request.Wait)+replyTimeout)
		defer cancel()
		data, err := rpc.Await(attempt, c.conn, c.ns.Query("claim", request.Session), body)
		if err != nil {
			return queryFailure(err)
		}
		return backoff.Permanent(json.Unmarshal(data, &reply))
	})
	if err != nil {
		return nil, fmt.Errorf("claim a task: %w", err)
	}
	if reply.Task == nil {
		return nil, nil
	}
	lease := time.Duration(reply.LeaseSeconds * float64(time.Second))
	return &Claim{Task: *reply.Task, Traceparent: reply.Traceparent, Header: reply.Headers, Lease: lease, client: c, token: reply.Claim}, nil
}

// Heartbeat starts the lease again.
func (c *Claim) Heartbeat(ctx context.Context) error {
	_, err := ask[event.HeartbeatReply](ctx, c.client, c.client.ns.Query("heartbeat", ""), event.HeartbeatRequest{Claim: c.token})
	return err
}

// Keep sends heartbeats until stop is called. The context that it returns ends if the task is cancelled or the claim is
// lost, and has that as its cause. An outage does not end it: workers that return give every claim a whole lease.
func (c *Claim) Keep(ctx context.Context) (_ context.Context, stop context.CancelFunc) {
	const longestPause = 2 * time.Second // so that a cancelled task stops soon
	ctx, cancel := context.WithCancelCause(ctx)
	pause := min(c.Lease/3, longestPause)
	go func() {
		ticker := time.NewTicker(pause)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			// Workers hear a heartbeat however slow its reply is, so the next one does not wait for it.
			go func() {
				beat, stop := context.WithTimeout(ctx, replyTimeout)
				defer stop()
				if err := c.Heartbeat(beat); errors.Is(err, ErrCancelled) || errors.Is(err, ErrLost) {
					cancel(err)
				}
			}()
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Finish stores the task's result, which needs no TaskID or Attempt. A failure is tried again while the task has attempts
// left, unless its Final is true. A repeat is safe.
func (c *Claim) Finish(ctx context.Context, result event.Result) (event.ResultReply, error) {
	return ask[event.ResultReply](ctx, c.client, c.client.ns.Query("result", ""), struct {
		event.Result
		Claim string `json:"claim"`
	}{result, c.token})
}

// Release gives the task back without using an attempt. It is handed out again after the delay.
func (c *Claim) Release(ctx context.Context, delay time.Duration) error {
	request := event.ReleaseRequest{Claim: c.token, Delay: event.Duration(delay)}
	_, err := ask[struct{}](ctx, c.client, c.client.ns.Query("release", ""), request)
	return err
}
