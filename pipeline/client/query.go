package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	replyTimeout = 15 * time.Second
	statusPage   = 1000
)

var errChanged = errors.New("the document changed while its parts were read")

// QueryError is a worker's refusal of a query. It may also be [ErrNotFound], [ErrCancelled] or [ErrLost].
type QueryError struct {
	// Code is an HTTP status code.
	Code    int
	Message string

	reason string
}

func (e *QueryError) Error() string { return e.Message }

// Is supports [errors.Is].
func (e *QueryError) Is(target error) bool {
	switch target {
	case ErrNotFound:
		return e.Code == http.StatusNotFound
	case ErrCancelled:
		return e.reason == event.CodeCancelled
	case ErrLost:
		return e.reason == event.CodeLost
	}
	return false
}

// Enrich returns what a task's ready event would be now. Nothing is stored.
func (c *Client) Enrich(ctx context.Context, session string, task event.Task) (event.Ready, error) {
	return askSession[event.Ready](ctx, c, "enrich", session, task)
}

// Search returns the documents that match a query, each with a snippet.
func (c *Client) Search(ctx context.Context, session string, request event.SearchRequest) (event.SearchReply, error) {
	return askSession[event.SearchReply](ctx, c, "search", session, request)
}

// Learnings returns the lessons that match some keywords, as text for a model.
func (c *Client) Learnings(ctx context.Context, session string, request event.LearningsRequest) (event.LearningsReply, error) {
	return askSession[event.LearningsReply](ctx, c, "learnings", session, request)
}

// Get returns a whole document, however many replies that takes, or [ErrNotFound].
func (c *Client) Get(ctx context.Context, session string, key event.Key) (document event.Document, err error) {
	err = c.retry(ctx, c.retryFor, func() error {
		if document, err = c.getParts(ctx, session, key); errors.Is(err, errChanged) {
			return err
		}
		return backoff.Permanent(err)
	})
	return document, err
}

func (c *Client) getParts(ctx context.Context, session string, key event.Key) (event.Document, error) {
	request := event.GetRequest{Kind: key.Kind, ID: key.ID}
	whole, err := askSession[event.Document](ctx, c, "get", session, request)
	if err != nil {
		return event.Document{}, err
	}
	contents := []string{whole.Content}
	for request.Part = 2; request.Part <= whole.Parts; request.Part++ {
		part, err := askSession[event.Document](ctx, c, "get", session, request)
		if errors.Is(err, ErrNotFound) || err == nil && part.Seq != whole.Seq {
			err = errChanged
		}
		if err != nil {
			return event.Document{}, err
		}
		contents, whole.Messages = append(contents, part.Content), append(whole.Messages, part.Messages...)
		whole.Value = part.Value
	}
	whole.Content, whole.Part, whole.Parts = strings.Join(contents, ""), 0, 0
	return whole, nil
}

// Status returns the workers, the backlog and every session, however many pages that takes.
func (c *Client) Status(ctx context.Context) (event.Status, error) {
	to := c.ns.Query("status", "")
	status, err := ask[event.Status](ctx, c, to, event.StatusRequest{Limit: statusPage})
	for err == nil && status.Next != "" {
		var page event.Status
		page, err = ask[event.Status](ctx, c, to, event.StatusRequest{After: status.Next, Limit: statusPage})
		status.Sessions, status.Next = append(status.Sessions, page.Sessions...), page.Next
	}
	return status, err
}

func askSession[Reply any](ctx context.Context, c *Client, query, session string, request any) (none Reply, err error) {
	if err := subject.CheckSession(session); err != nil {
		return none, err
	}
	return ask[Reply](ctx, c, c.ns.Query(query, session), request)
}

// ask sends a query. Queries have no side effect, so a lost or postponed one is simply sent again.
func ask[Reply any](ctx context.Context, c *Client, to string, request any) (reply Reply, err error) {
	body, err := plainjson.Marshal(request)
	if err != nil {
		return reply, err
	}
	err = c.retry(ctx, c.retryFor, func() error {
		attempt, cancel := c.attempt(ctx, replyTimeout)
		defer cancel()
		data, err := rpc.Call(attempt, c.conn, to, body)
		if err != nil {
			return queryFailure(err)
		}
		return backoff.Permanent(json.Unmarshal(data, &reply))
	})
	if err != nil {
		return reply, fmt.Errorf("%s: %w", to, err)
	}
	return reply, nil
}

// queryFailure gives the failure of a query its public error, and marks one that retrying cannot mend.
func queryFailure(err error) error {
	refusal, refused := errors.AsType[*rpc.Error](err)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return backoff.Permanent(ErrNoWorker)
	case errors.Is(err, nats.ErrMaxPayload):
		return backoff.Permanent(ErrTooLarge)
	case !refused:
		return err
	}
	public := &QueryError{Code: refusal.Code, Message: refusal.Message, reason: refusal.Reason}
	if refusal.Code == http.StatusServiceUnavailable || refusal.Code == http.StatusTooManyRequests {
		return public
	}
	return backoff.Permanent(public)
}
