// Package query answers the questions that store nothing, and passes on the calls of agents that claim tasks.
// [Server] offers [Answers] over NATS.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/briefing"
	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

const (
	// Patience bounds the time spent on one query, and buildPatience the part of it that goes to waiting for an index.
	Patience      = 10 * time.Second
	buildPatience = 7 * time.Second
)

// OfSession lists the queries that are about one session.
var OfSession = []string{"enrich", "search", "get", "learnings", "list", "graph"}

// Config holds what [Answers] needs.
type Config struct {
	Conn     *nats.Conn
	Journal  *journal.Journal
	Shard    answer.Shard
	Sessions *sessions.Sessions
	Waiting  *waiting.Tracker
	Briefer  *briefing.Briefer
	Claims   *claims.Service
	// Status describes this worker.
	Status func() event.WorkerStatus
	Logger *slog.Logger
}

// Answers answers queries. It is safe for concurrent use.
type Answers struct {
	Config
	counted  *lru.Cache[string, counted]
	answered *lru.Cache[string, *answered]
	stalled  *lru.Cache[string, stalled]
	graphs   *semaphore.Weighted
}

// NewAnswers returns the answers of one incarnation of the stream.
func NewAnswers(config Config) *Answers {
	a := &Answers{Config: config, graphs: semaphore.NewWeighted(maxGraphs)}
	a.counted, _ = lru.New[string, counted](maxCounted) // these fail only on a size below 1
	a.answered, _ = lru.New[string, *answered](maxGraphs)
	a.stalled, _ = lru.New[string, stalled](2 * answer.MaxShards)
	return a
}

// MaxBytes bounds a reply.
func (a *Answers) MaxBytes() int { return int(a.Conn.MaxPayload()) }

// await waits for the indexes of a session and its scopes, and leaves time for the search.
func (a *Answers) await(ctx context.Context, session string, scopes []string) *sessions.Reading {
	ctx, cancel := context.WithTimeout(ctx, buildPatience)
	defer cancel()
	return a.Sessions.Await(ctx, journal.Position{}, session, scopes)
}

var errPanicked = errors.New("the worker failed on this query: report it with the worker's log")

// Answer returns the JSON that answers status, a call on a claim, or one of [OfSession]. [StatusOf] classes its errors.
func (a *Answers) Answer(ctx context.Context, name, session string, body []byte) (reply []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	return a.encode(name, func() (any, error) { return a.dispatch(ctx, name, session, body) })
}

// encode takes what a query returns, which is a value or bytes.
func (a *Answers) encode(name string, query func() (any, error)) (reply []byte, err error) {
	err = fault.Catch(func() error {
		value, err := query()
		if reply, _ = value.([]byte); reply == nil && err == nil {
			reply, err = plainjson.Marshal(value)
		}
		return err
	})
	switch limit := a.MaxBytes(); {
	case fault.IsPanic(err):
		a.Logger.Error("a query panicked", "query", name, fault.Attr(err))
		return nil, errPanicked
	case err == nil && len(reply) > limit:
		return nil, &event.Error{Code: answer.CodeTooLarge, Message: fmt.Sprintf("the reply takes %d bytes, and the server allows %d: ask for less", len(reply), limit)}
	}
	return reply, err
}

func (a *Answers) dispatch(ctx context.Context, name, session string, body []byte) (any, error) {
	switch name {
	case "status":
		return a.answerStatus(ctx, body)
	case claims.Heartbeat, claims.Result, claims.Release:
		return a.Claims.Answer(ctx, name, body)
	}
	if err := subject.CheckSession(session); err != nil {
		return nil, &event.Error{Code: "invalid_session", Message: err.Error()}
	}
	if name == "enrich" {
		return a.answerEnrich(ctx, session, body)
	}
	if err := inbound.CheckQuery(session, body); err != nil {
		return nil, err
	}
	switch name {
	case "search":
		return a.answerSearch(ctx, session, body)
	case "get":
		return a.answerGet(ctx, session, body)
	case "learnings":
		return a.answerLearnings(ctx, session, body)
	case "graph":
		return a.answerGraph(ctx, session, body)
	default:
		return a.answerList(ctx, session, body)
	}
}

func (a *Answers) answerEnrich(ctx context.Context, session string, body []byte) (any, error) {
	input, refusal := inbound.ParseBody(subject.Created, session, body)
	if refusal != nil {
		return nil, refusal
	}
	task := input.(event.Task)
	brief, _, err := a.Briefer.Brief(ctx, briefing.Request{Task: task, Patience: buildPatience})
	if err != nil {
		return nil, err
	}
	return answer.FitReady(event.Ready{Task: task, Brief: brief}, a.MaxBytes())
}

func (a *Answers) answerSearch(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeSearchRequest(body)
	if err != nil {
		return nil, err
	}
	reading := a.await(ctx, session, request.Scopes)
	defer reading.Release()
	return a.Briefer.Enricher.Search(ctx, reading.Open, session, request)
}

func (a *Answers) answerLearnings(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeLearningsRequest(body)
	if err != nil {
		return nil, err
	}
	reading := a.await(ctx, session, request.Scopes)
	defer reading.Release()
	return a.Briefer.Enricher.Learnings(ctx, reading.Open, session, request)
}

func (a *Answers) answerGet(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeGetRequest(body)
	if err != nil {
		return nil, err
	}
	reading := a.await(ctx, session, nil)
	defer reading.Release()
	searcher, err := reading.Open(ctx, session)
	if err != nil {
		return nil, err
	}
	key := event.Key{Kind: cmp.Or(request.Kind, event.KindKnowledge), ID: request.ID}
	document, err := searcher.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", key.Kind, key.ID, err)
	}
	return documentPart(document, request.Part, a.MaxBytes())
}

// StatusOf returns the HTTP status code for the outcome of a query.
func StatusOf(err error) int {
	var refusal *event.Error
	switch {
	case err == nil:
		return http.StatusOK
	case errors.As(err, &refusal) && refusal.Code == answer.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case refusal != nil && (refusal.Code == event.CodeCancelled || refusal.Code == event.CodeLost):
		return http.StatusConflict
	case errors.Is(err, errTooManyClaims):
		return http.StatusTooManyRequests
	case refusal != nil:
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
