package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/briefing"
	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
	"github.com/taskbrief/taskbrief/pipeline/internal/query"
	"github.com/taskbrief/taskbrief/pipeline/internal/retention"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

// drainPatience is how long a stopping worker spends on the events that it holds. The rest go to another.
const drainPatience = 8 * time.Second

// service is the worker's parts for one incarnation of the stream. A replaced stream gets new ones.
type service struct {
	journal   *journal.Journal
	store     *index.Store
	sessions  *sessions.Sessions
	waiting   *waiting.Tracker
	claims    *claims.Service
	outbox    *answer.Outbox
	retention *retention.Manager
	tasks     *answer.Consumer
	records   *answer.Consumer
	queries   *query.Server
	// working outlives the order to stop, for as long as the drain takes.
	working     context.Context
	stopWorking context.CancelFunc
}

func (w *Worker) openService(ctx context.Context) (*service, error) {
	stream, err := journal.Open(ctx, w.conn, journal.Config{
		Namespace: w.ns, Domain: subject.Domain(w.config.Domain), Replicas: w.config.Replicas, MaxBytes: w.config.StreamMaxBytes,
		Batches: w.config.BatchAnswers, Logger: w.logger,
	})
	if err != nil {
		return nil, err
	}
	indexes := w.config.Index
	indexes.Dir = w.claimIndexDir(stream)
	store, err := index.Open(indexes)
	if err != nil {
		return nil, err
	}
	s := &service{journal: stream, store: store}
	s.working, s.stopWorking = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, s.stopWorking)() // there is nothing to drain yet
	if err := w.addParts(ctx, s, indexes.Dir); err != nil {
		w.close(s)
		return nil, err
	}
	return s, nil
}

// addParts makes each part from those before it.
func (w *Worker) addParts(ctx context.Context, s *service, dir string) (err error) {
	stream, config := s.journal, w.config
	inputs := &inbound.Cache{Namespace: w.ns}
	pending := waiting.NewPending(w.shard, stream.MaxEventBytes())
	board := claims.NewBoard(stream.Now, w.shard.Of > 1)
	s.sessions, err = sessions.Start(s.working, sessions.Config{
		Journal: stream, Inputs: inputs, Store: s.store, Dir: dir, Owns: w.shard.Owns, Observer: observer{pending, board},
		WaitLimit: config.WaitLimit, StallAfter: config.ackWait,
		Replayed: w.metrics.replayed.Inc, BeforeApply: config.beforeApply, Logger: w.logger,
		Rewound: func(ctx context.Context, seen journal.Position) error {
			return answer.Rewind(ctx, stream, seen.Time, w.logger)
		},
	})
	if err != nil {
		return err
	}
	s.waiting = waiting.NewTracker(waiting.Config{Journal: stream, Pending: pending, Sessions: s.sessions, OutputTTL: config.OutputTTL, Logger: w.logger})
	briefer := &briefing.Briefer{Sessions: s.sessions, Enricher: w.enricher, Semantic: config.Index.Semantic}
	s.claims = claims.New(claims.Config{
		Conn: w.conn, Journal: stream, Shard: w.shard, Board: board, Sessions: s.sessions, Briefer: briefer, Waiting: s.waiting.Counts,
		Lease: config.Lease, RetryDelay: config.RetryDelay, OutputTTL: config.OutputTTL, WaitLimit: config.WaitLimit, Logger: w.logger,
	})
	s.outbox = answer.NewOutbox(stream)
	s.retention = retention.New(retention.Config{
		Journal: stream, Sessions: s.sessions, Outbox: s.outbox, Waiting: s.waiting, Queues: s.claims, Shard: w.shard, WorkerID: w.id,
		Vectors: w.vectorCache, Semantic: config.Index.Semantic,
		OutputTTL: config.OutputTTL, SessionTTL: config.SessionTTL, PurgeAfter: config.PurgeAfter,
		EraseWait: config.EraseWait, AckWait: config.ackWait, PruneAfter: query.Patience,
		Forgotten: w.metrics.forgotten.Inc, NotErased: config.NotErased, Logger: w.logger,
	})
	answers := &answerer{
		journal: stream, outbox: s.outbox, sessions: s.sessions, briefer: briefer, retention: s.retention, waiting: s.waiting,
		claims: s.claims, metrics: w.metrics, logger: w.logger, beforeHandle: config.beforeHandle,
	}
	consumer := func(queue answer.Queue) *answer.Consumer {
		return &answer.Consumer{
			Journal: stream, Inputs: inputs, Queue: queue, Shard: w.shard, AckWait: config.ackWait, Pool: answer.NewPool(answers.settle), Logger: w.logger,
		}
	}
	s.tasks = consumer(answer.Tasks)
	if config.BatchAnswers && config.Index.Semantic == nil { // an embedder is too slow for so many
		s.tasks.Prefetch = answer.DeepPrefetch
	}
	s.records = consumer(answer.Records)
	s.queries = &query.Server{
		Answers: query.NewAnswers(query.Config{
			Conn: w.conn, Journal: stream, Shard: w.shard, Sessions: s.sessions, Waiting: s.waiting, Briefer: briefer, Claims: s.claims,
			Status: w.status, Logger: w.logger,
		}),
		Answered: func(name, status string) { w.metrics.queries.WithLabelValues(name, status).Inc() },
	}
	// Made here, so that a worker without the right to make them says so and exits.
	if _, err := s.tasks.Durable(ctx); err != nil {
		return err
	}
	_, err = s.records.Durable(ctx)
	return err
}

// observer tells the tasks that wait, and the queues, what happens in the sessions.
type observer struct {
	*waiting.Pending
	*claims.Board
}

func (o observer) Observe(e *inbound.Event) (urgent bool) {
	queued := o.Board.Observe(e)
	return e.Session != "" && o.Pending.Observe(e) || queued
}

// claimIndexDir returns the folder for this stream's indexes, and removes those of its earlier incarnations.
func (w *Worker) claimIndexDir(stream *journal.Journal) string {
	_ = private.Folder(w.config.Index.Dir, stream.Name) // the store warns of a folder that cannot be written
	parent := filepath.Join(w.config.Index.Dir, stream.Name)
	earlier, _ := os.ReadDir(parent)
	for _, entry := range earlier {
		if entry.Name() == stream.Epoch {
			continue
		}
		if err := os.RemoveAll(filepath.Join(parent, entry.Name())); err != nil {
			w.logger.Warn("could not remove the indexes of an earlier stream", "error", err)
		}
	}
	return filepath.Join(parent, stream.Epoch)
}

// serve runs the parts until ctx ends and the drain is over, or returns [journal.ErrReplaced].
func (w *Worker) serve(ctx context.Context, s *service) error {
	defer w.close(s)
	parts, working := errgroup.WithContext(s.working)
	taking, stopTaking := context.WithCancel(ctx)
	defer stopTaking()
	defer context.AfterFunc(working, stopTaking)()

	release := func(taking, working context.Context) error {
		s.waiting.Run(taking, working, s.tasks.Pool)
		return nil
	}
	var draining sync.WaitGroup
	for _, intake := range []func(taking, working context.Context) error{s.queries.Run, s.tasks.Run, s.records.Run, release} {
		draining.Add(1)
		parts.Go(func() error {
			defer draining.Done()
			return intake(taking, working)
		})
	}
	parts.Go(func() error { return s.sessions.Follow(working) })
	parts.Go(func() error { return s.retention.Run(taking) })
	parts.Go(func() error { return s.claims.Run(taking) })
	w.current.Store(s)
	w.logger.Info("serving", "stream", s.journal.Name, "shard", w.shard.String(), "worker", w.id)

	<-taking.Done()
	w.current.Store(nil)
	giveUp := time.AfterFunc(drainPatience, s.stopWorking)
	defer giveUp.Stop()
	draining.Wait()
	s.stopWorking()
	if err := parts.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (w *Worker) close(s *service) {
	s.stopWorking()
	s.sessions.Close()
	if w.conn.IsConnected() {
		_ = w.conn.FlushTimeout(time.Second) // the last acks; an event whose ack is lost is recognised when it comes again
	}
	if err := s.store.Close(); err != nil {
		w.logger.Warn("could not store every index; what is missing will be rebuilt", "error", err)
	}
}
