package inspector

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	queryPatience = 10 * time.Second
	// A query for a shard without a worker is not refused, but never answered. So a page waits less for that.
	shardPatience = time.Second
)

// ask sends one query. The Go client would retry, and fetch every page of a status and every part of a document,
// where a web page wants one bounded answer now.
func ask[Reply any](ctx context.Context, i *inspector, query, session string, request any) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	patience := queryPatience
	if i.isUnserved(session) {
		patience = shardPatience
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	data, err := rpc.Call(ctx, i.Conn, i.Namespace.Query(query, session), body)
	refusal, refused := errors.AsType[*rpc.Error](err)
	switch {
	case refused:
		return reply, problem{refusal.Code, refusal.Message}
	case errors.Is(err, nats.ErrNoResponders):
		return reply, problem{http.StatusServiceUnavailable, "No worker answers queries at the moment."}
	case errors.Is(err, context.DeadlineExceeded) && session != "":
		return reply, problem{http.StatusGatewayTimeout, "No worker answered for this session in time. The overview says whether its shard has one."}
	case errors.Is(err, nats.ErrMaxPayload):
		return reply, problem{http.StatusRequestEntityTooLarge, "This is more than the NATS server takes in one message."}
	case err != nil:
		return reply, err
	}
	err = json.Unmarshal(data, &reply)
	return reply, err
}

// isUnserved reports whether the last status had no worker for a session's shard.
func (i *inspector) isUnserved(session string) bool {
	workers := i.workers.Load()
	return session != "" && workers != nil && !slices.ContainsFunc(*workers, func(worker event.WorkerStatus) bool {
		index, of := shardOf(worker)
		return of > 0 && subject.ShardOf(session, of) == index
	})
}

// latest keeps one reply for an open tab's refreshes, for ten times as long as it took. So a tab cannot keep a worker busy.
type latest[T any] struct{ atomic.Pointer[kept[T]] }

type kept[T any] struct {
	key   string
	reply T
	err   error
	until time.Time
}

func (l *latest[T]) get(r *http.Request, load func() (T, error)) (T, error) {
	const longest = 10 * time.Second
	key := r.URL.RawQuery
	if last := l.Load(); isRefresh(r) && last != nil && last.key == key && time.Now().Before(last.until) {
		return last.reply, last.err
	}
	started := time.Now()
	reply, err := load()
	if r.Context().Err() == nil {
		l.Store(&kept[T]{key, reply, err, time.Now().Add(min(10*time.Since(started), longest))})
	}
	return reply, err
}
