package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
)

const (
	// maxQueries bounds the queries being answered. One more is refused at once.
	maxQueries = 1024
	// apiVersion is the version of the queries, not of the worker.
	apiVersion = "1.0.0"
	// rollCall is the query that every worker answers with its own status.
	rollCall     = "workers"
	rollCallWait = 150 * time.Millisecond
)

// Server is the micro service. The library runs an endpoint's requests one at a time, so each gets a goroutine.
type Server struct {
	*Answers
	// Answered is called for each reply, with its HTTP status code.
	Answered func(query, status string)

	working       context.Context
	slots, claims *semaphore.Weighted
	// undelivered starts the reply subject of a claim's reply.
	undelivered string
	answering   atomic.Bool
}

// Answering reports whether queries are being taken.
func (s *Server) Answering() bool { return s.answering.Load() }

// Run answers while taking lasts, and returns once the last answer is out.
func (s *Server) Run(taking, working context.Context) error {
	s.working = working
	s.slots = semaphore.NewWeighted(maxQueries)
	s.claims = semaphore.NewWeighted(maxClaims)
	s.undelivered = s.Conn.NewInbox() + "."
	undelivered, err := s.hearUndelivered()
	if err != nil {
		return err
	}
	defer func() { _ = undelivered.Unsubscribe() }()
	_ = retry.Forever(taking, s.Logger, "serve queries", func() error { return s.serve(taking) })
	draining := context.WithoutCancel(working)
	return errors.Join(s.claims.Acquire(draining, maxClaims), s.slots.Acquire(draining, maxQueries))
}

func (s *Server) serve(taking context.Context) error {
	stopped := make(chan struct{})
	svc, err := micro.AddService(s.Conn, micro.Config{
		Name:        s.Journal.Namespace.Stream("taskbrief"),
		Version:     apiVersion,
		Description: "Briefs tasks with what their session already knows",
		DoneHandler: func(micro.Service) { close(stopped) },
	})
	if err != nil {
		return err
	}
	defer func() { _ = svc.Stop() }()
	if err := s.addEndpoints(taking, svc); err != nil {
		return err
	}
	s.answering.Store(true)
	defer s.answering.Store(false)
	select {
	case <-taking.Done():
		return nil
	case <-stopped: // the library stops a service whose subscription fails
		return errors.New("the query service stopped")
	}
}

func (s *Server) addEndpoints(taking context.Context, svc micro.Service) error {
	var errs []error
	add := func(name, session string, handle micro.HandlerFunc, options ...micro.EndpointOpt) {
		guarded := micro.HandlerFunc(func(request micro.Request) {
			if s.isInbox(request.Reply()) {
				handle(request)
			}
		})
		errs = append(errs, svc.AddEndpoint(name, guarded, append(options, micro.WithEndpointSubject(s.Journal.Namespace.Query(name, session)))...))
	}
	// Every shard hears a session's query, and the one that owns the session answers.
	ofShard := micro.WithEndpointQueueGroup(fmt.Sprintf("shard-%d-of-%d", s.Shard.Index, s.Shard.Of))
	for _, name := range OfSession {
		add(name, ">", func(request micro.Request) {
			if _, session := s.Journal.Namespace.Split(request.Subject()); s.Shard.Owns(session) {
				s.start(request, name, session)
			}
		}, ofShard)
	}
	for _, name := range []string{"status", claims.Heartbeat, claims.Result, claims.Release} {
		add(name, "", func(request micro.Request) { s.start(request, name, "") })
	}
	claim := func(request micro.Request) {
		_, session := s.Journal.Namespace.Split(request.Subject())
		s.startClaim(request, func(ctx context.Context, body []byte) ([]byte, string, error) {
			return s.Claims.Claim(ctx, taking, session, body)
		})
	}
	add(claims.ClaimName, "", claim)
	add(claims.ClaimName, ">", claim)
	if s.Shard.Of > 1 {
		add(claims.ShardName, claims.ShardToken(s.Shard), func(request micro.Request) { s.startClaim(request, s.Claims.AnswerShard) })
	}
	add(rollCall, "", func(request micro.Request) {
		reply, err := plainjson.Marshal(s.ownReport())
		s.reply(request, rollCall, reply, err)
	}, micro.WithEndpointQueueGroupDisabled())
	return errors.Join(append(errs, s.Conn.FlushTimeout(Patience))...)
}

// isInbox reports whether a reply may go to a subject. A server does not hold a reply subject against its sender's permissions,
// so a request could otherwise have the worker publish an event in another session.
func (s *Server) isInbox(reply string) bool {
	ns := s.Journal.Namespace
	taken := []string{ns.Event("", ""), ns.Query("", ""), "$JS.", "$KV."}
	return reply != "" && !slices.ContainsFunc(taken, func(start string) bool { return strings.HasPrefix(reply, start) })
}

func (s *Server) start(request micro.Request, name, session string) {
	if !s.slots.TryAcquire(1) {
		s.reply(request, name, nil, errors.New("the worker is busy or stopping: try again"))
		return
	}
	go func() {
		defer s.slots.Release(1)
		reply, err := s.Answer(s.working, name, session, request.Data())
		s.reply(request, name, reply, err)
	}()
}

// reply publishes by itself, because a micro request may only be answered before its handler returns.
func (s *Server) reply(request micro.Request, name string, body []byte, err error) {
	s.publish(s.replyTo(request, name, body, err))
}

func (s *Server) replyTo(request micro.Request, name string, body []byte, err error) *nats.Msg {
	msg := nats.NewMsg(request.Reply())
	msg.Data = body
	status := strconv.Itoa(StatusOf(err))
	s.Answered(name, status)
	if err == nil {
		return msg
	}
	msg.Header.Set(micro.ErrorCodeHeader, status)
	msg.Header.Set(micro.ErrorHeader, strings.Join(strings.Fields(err.Error()), " "))
	code := status
	if refusal, refused := errors.AsType[*event.Error](err); refused && slices.Contains(claims.Requests, name) {
		code = refusal.Code
	}
	msg.Data, _ = plainjson.Marshal(event.Warning{Code: code, Message: err.Error()}) // for clients without headers
	return msg
}

func (s *Server) publish(reply *nats.Msg) {
	if err := s.Conn.PublishMsg(reply); err != nil && reply.Subject != "" {
		s.Logger.Warn("could not answer a query", "error", err)
	}
}
