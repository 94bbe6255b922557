package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/retry"
	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxQueries bounds the queries being answered. One more is refused at once.
	maxQueries    = 1024
	queryPatience = 10 * time.Second
	// queryAPIVersion is the version of the queries, not of the worker.
	queryAPIVersion = "1.0.0"
)

// query answers one request with a value to encode, or with bytes.
type query func(ctx context.Context, session string, body []byte) (any, error)

// queryServer is the micro service. The library runs an endpoint's requests one at a time, so each gets a goroutine.
type queryServer struct {
	*service
	ctx   context.Context
	slots *semaphore.Weighted
}

// serveQueries answers while taking lasts, and returns once the last answer is out.
func (s *service) serveQueries(taking, working context.Context) error {
	server := queryServer{service: s, ctx: working, slots: semaphore.NewWeighted(maxQueries)}
	_ = retry.Forever(taking, s.logger, "serve queries", func() error { return server.serve(taking) })
	return server.slots.Acquire(context.WithoutCancel(working), maxQueries)
}

func (q queryServer) serve(taking context.Context) error {
	stopped := make(chan struct{})
	svc, err := micro.AddService(q.conn, micro.Config{
		Name:        q.ns.Stream("taskbrief"),
		Version:     queryAPIVersion,
		Description: "Briefs tasks with what their session already knows",
		DoneHandler: func(micro.Service) { close(stopped) },
	})
	if err != nil {
		return err
	}
	defer func() { _ = svc.Stop() }()
	if err := q.addEndpoints(svc); err != nil {
		return err
	}
	q.answering.Store(true)
	defer q.answering.Store(false)
	select {
	case <-taking.Done():
		return nil
	case <-stopped: // the library stops a service whose subscription fails
		return errors.New("the query service stopped")
	}
}

func (q queryServer) addEndpoints(svc micro.Service) error {
	// Every shard hears a session's query, and the one that owns the session answers.
	ofShard := micro.WithEndpointQueueGroup(fmt.Sprintf("shard-%d-of-%d", q.shard.index, q.shard.of))
	var errs []error
	for name, answer := range q.sessionQueries() {
		handler := micro.HandlerFunc(func(request micro.Request) {
			if _, session := q.ns.Split(request.Subject()); q.shard.owns(session) {
				q.start(request, name, inSession(answer))
			}
		})
		errs = append(errs, svc.AddEndpoint(name, handler, micro.WithEndpointSubject(q.ns.Query(name, ">")), ofShard))
	}
	plain := func(name string, answer query, options ...micro.EndpointOpt) error {
		handler := micro.HandlerFunc(func(request micro.Request) { q.start(request, name, answer) })
		return svc.AddEndpoint(name, handler, append(options, micro.WithEndpointSubject(q.ns.Query(name, "")))...)
	}
	errs = append(errs, plain("status", q.answerStatus), plain(rollCall, q.answerRollCall, micro.WithEndpointQueueGroupDisabled()))
	return errors.Join(append(errs, q.conn.FlushTimeout(queryPatience))...)
}

func inSession(answer query) query {
	return func(ctx context.Context, session string, body []byte) (any, error) {
		if err := subject.CheckSession(session); err != nil {
			return nil, &event.Error{Code: "invalid_session", Message: err.Error()}
		}
		return answer(ctx, session, body)
	}
}

func (q queryServer) start(request micro.Request, name string, answer query) {
	if request.Reply() == "" {
		return
	}
	if !q.slots.TryAcquire(1) {
		q.reply(request, name, nil, errors.New("the worker is busy or stopping: try again"))
		return
	}
	go func() {
		defer q.slots.Release(1)
		defer func() {
			if cause := recover(); cause != nil {
				q.logger.Error("a query panicked", "query", name, "panic", fmt.Sprintf("%T", cause), "stack", string(debug.Stack()))
				q.reply(request, name, nil, errPanicked)
			}
		}()
		ctx, cancel := context.WithTimeout(q.ctx, queryPatience)
		defer cancel()
		_, session := q.ns.Split(request.Subject())
		value, err := answer(ctx, session, request.Data())
		q.reply(request, name, value, err)
	}()
}

var errPanicked = errors.New("the worker failed on this query: report it with the worker's log")

// reply publishes by itself, because a micro request may only be answered before its handler returns.
func (q queryServer) reply(request micro.Request, name string, value any, err error) {
	msg := nats.NewMsg(request.Reply())
	if raw, isRaw := value.([]byte); isRaw {
		msg.Data = raw
	} else if err == nil {
		msg.Data, err = encode(value)
	}
	if limit := int(q.conn.MaxPayload()); err == nil && len(msg.Data) > limit {
		err = &event.Error{Code: codeTooLarge, Message: fmt.Sprintf("the reply takes %d bytes, and the server allows %d: ask for less", len(msg.Data), limit)}
	}
	status := strconv.Itoa(statusOf(err))
	if err != nil {
		msg.Header.Set(micro.ErrorCodeHeader, status)
		msg.Header.Set(micro.ErrorHeader, strings.Join(strings.Fields(err.Error()), " "))
		msg.Data, _ = encode(event.Warning{Code: status, Message: err.Error()}) // for clients without headers
	}
	q.metrics.queries.WithLabelValues(name, status).Inc()
	if err := q.conn.PublishMsg(msg); err != nil {
		q.logger.Warn("could not answer a query", "query", name, "error", err)
	}
}

func statusOf(err error) int {
	var fault *event.Error
	switch {
	case err == nil:
		return http.StatusOK
	case errors.As(err, &fault) && fault.Code == codeTooLarge:
		return http.StatusRequestEntityTooLarge
	case fault != nil:
		return http.StatusBadRequest
	case errors.Is(err, search.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case errors.Is(err, errPanicked):
		return http.StatusInternalServerError
	}
	return http.StatusServiceUnavailable
}
