// Package pipeline is the worker: it takes each task.created from JetStream and publishes task.ready with a brief.
package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/cli/version"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/semantic/vectorcache"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// startPatience is how long a starting worker waits for a cluster that is starting too.
const startPatience = 30 * time.Second

// Worker serves one namespace, or one shard of it. Any number may share the work.
type Worker struct {
	config      Config
	conn        *nats.Conn
	ns          subject.Namespace
	shard       answer.Shard
	enricher    *enrich.Enricher
	logger      *slog.Logger
	metrics     *metrics
	vectorCache *vectorcache.Cache
	id          string
	started     time.Time
	current     atomic.Pointer[service]
}

// New checks the configuration. The connection should have [ConnectOptions], and stays the caller's to close.
func New(conn *nats.Conn, config Config) (*Worker, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	enricher, err := enrich.New(config.Brief)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		config:   config,
		conn:     conn,
		ns:       subject.Namespace(config.Namespace),
		shard:    answer.Shard{Index: config.Shard, Of: config.Shards},
		enricher: enricher,
		logger:   config.Logger,
		id:       nuid.Next(),
		started:  time.Now().UTC(),
	}
	// Only for erasing, which a worker without an embedder must do too.
	if w.vectorCache, err = vectorcache.New(conn, vectorcache.Config{Namespace: w.ns, Domain: subject.Domain(config.Domain), Logger: w.logger}); err != nil {
		return nil, err
	}
	w.metrics, err = newMetrics(w, config.Metrics)
	return w, err
}

// Run serves until ctx ends, finishes the events that it holds, and returns nil.
// It returns an error if it cannot start, if the stream becomes unusable, or if the connection is closed for good.
func (w *Worker) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go w.cancelOnClose(ctx, cancel)

	var current *service
	open := func() (err error) {
		if current, err = w.openService(ctx); errors.As(err, new(journal.UnusableError)) {
			return retry.Final(err)
		}
		return err
	}
	err := retry.For(ctx, startPatience, open)
	for err == nil {
		if err = w.serve(ctx, current); errors.Is(err, journal.ErrReplaced) {
			w.logger.Warn("the stream was deleted, recreated or restored; starting over from what it holds now")
			err = retry.Forever(ctx, w.logger, "open the stream", open)
		} else if err == nil {
			break
		}
	}
	if cause := context.Cause(ctx); errors.Is(cause, nats.ErrConnectionClosed) {
		return cause
	} else if cause != nil {
		return nil
	}
	return err
}

func (w *Worker) cancelOnClose(ctx context.Context, cancel context.CancelCauseFunc) {
	closed := w.conn.StatusChanged(nats.CLOSED)
	defer w.conn.RemoveStatusListener(closed)
	if !w.conn.IsClosed() {
		select {
		case <-closed:
		case <-ctx.Done():
			return
		}
	}
	cancel(errors.Join(nats.ErrConnectionClosed, w.conn.LastError()))
}

// Ready returns nil while tasks are being served, and otherwise the reason that they are not.
func (w *Worker) Ready() error {
	current := w.current.Load()
	switch {
	case !w.conn.IsConnected():
		return errors.New("not connected to NATS")
	case current == nil:
		return errors.New("the stream is not open")
	case !current.sessions.Following():
		return errors.New("not following the stream")
	case !current.tasks.Pulling() || !current.records.Pulling():
		return errors.New("not taking events from the stream")
	case !current.queries.Answering():
		return errors.New("not answering queries")
	}
	return current.outbox.Health()
}

func (w *Worker) status() event.WorkerStatus {
	status := event.WorkerStatus{ID: w.id, Version: version.String(), Shard: w.shard.String(), Started: w.started, Ready: w.Ready() == nil}
	if current := w.current.Load(); current != nil {
		status.OpenIndexes = current.store.OpenCount()
	}
	return status
}
