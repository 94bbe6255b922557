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
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
	"github.com/taskbrief/taskbrief/pipeline/internal/query"
	"github.com/taskbrief/taskbrief/pipeline/internal/retention"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

// drainPatience is how long a stopping worker spends on the events that it holds. The rest go to another.
const drainPatience = 8 * time.Second

// service is the worker's parts for one incarnation of the stream. A replaced stream gets new ones. It only starts and
// stops them: no part refers back to it.
type service struct {
	journal        *journal.Journal
	store          *index.Store
	sessions       *catchup.Sessions
	outbox         *answer.Outbox
	retention      *retention.Keeper
	waiting        *waiting.Room
	tasks, records *answer.Consumer
	queries        *query.Server

	// working outlives the order to stop, for as long as the drain takes.
	working     context.Context
	stopWorking context.CancelFunc
}

func (w *Worker) openService(ctx context.Context) (_ *service, err error) {
	s := &service{}
	s.journal, err = journal.Open(ctx, w.conn, journal.Config{
		Namespace: w.ns, Domain: subject.Domain(w.config.Domain), Replicas: w.config.Replicas, MaxBytes: w.config.StreamMaxBytes, Logger: w.logger,
	})
	if err != nil {
		return nil, err
	}
	indexes := w.config.Index
	indexes.Dir = w.claimIndexDir(s.journal)
	if s.store, err = index.Open(indexes); err != nil {
		return nil, err
	}
	s.working, s.stopWorking = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, s.stopWorking)() // there is nothing to drain yet
	s.sessions, err = catchup.Start(s.working, catchup.Config{
		Rewound: func(ctx context.Context, seen journal.Position) error {
			return answer.Rewind(ctx, s.journal, seen.Time, w.logger)
		},
		Journal: s.journal, Store: s.store, Dir: indexes.Dir, Owns: w.shard.Owns, Logger: w.logger,
		Replayed: w.metrics.replayed.Inc, BeforeApply: w.config.beforeApply,
		Observe: func(session string, record journal.Record) { s.waiting.Observe(session, record) },
	})
	w.addParts(s)
	// Made here, so that a worker without the right to make them says so and exits.
	for _, c := range []*answer.Consumer{s.tasks, s.records} {
		if err == nil {
			_, err = c.Durable(ctx)
		}
	}
	if err != nil {
		w.close(s)
		return nil, err
	}
	return s, nil
}

// addParts gives each part what it needs, and no more.
func (w *Worker) addParts(s *service) {
	s.outbox = answer.NewOutbox(s.journal)
	s.retention = retention.New(retention.Config{
		Journal: s.journal, Sessions: s.sessions, Outbox: s.outbox, Shard: w.shard, WorkerID: w.id,
		Vectors: w.vectorCache, Semantic: w.config.Index.Semantic, PurgeAfter: w.config.PurgeAfter,
		OutputTTL: w.config.OutputTTL, SessionTTL: w.config.SessionTTL, EraseWait: w.config.EraseWait, AckWait: w.config.ackWait,
		PruneAfter: query.Patience, Forgotten: w.metrics.forgotten.Inc, Logger: w.logger,
		BeforeRemoval: func(ctx context.Context) error { return s.waiting.Checkpoint(ctx) },
		Waiting:       func(ctx context.Context) map[string]uint64 { return s.waiting.Counts(ctx) },
	})
	answers := &answerer{
		briefer: w.briefer, journal: s.journal, outbox: s.outbox, sessions: s.sessions, retention: s.retention,
		metrics: w.metrics, logger: w.logger, beforeHandle: w.config.beforeHandle, semantic: w.config.Index.Semantic,
	}
	s.waiting = waiting.New(waiting.Config{
		Journal: s.journal, Sessions: s.sessions, Shard: w.shard, Limit: w.config.WaitLimit, OutputTTL: w.config.OutputTTL,
		Answer: answers.serveReleased, Logger: w.logger,
	})
	answers.waiting = s.waiting
	consumer := func(queue answer.Queue) *answer.Consumer {
		return &answer.Consumer{Journal: s.journal, Queue: queue, Shard: w.shard, AckWait: w.config.ackWait, Settle: answers.settle, Logger: w.logger}
	}
	s.tasks, s.records = consumer(answer.Tasks), consumer(answer.Records)
	s.queries = &query.Server{
		Conn: w.conn, Namespace: w.ns, Shard: w.shard, Status: w.status, Logger: w.logger,
		Answered: func(name, status string) { w.metrics.queries.WithLabelValues(name, status).Inc() },
	}
	s.queries.Answers = &query.Answers{
		Journal: s.journal, Sessions: s.sessions, Waiting: s.waiting, Enricher: w.briefer.enricher, Brief: w.briefer.brief,
		Workers: s.queries.Workers, AskOwner: s.queries.AskOwner, Shards: w.shard.Of, MaxBytes: func() int { return int(w.conn.MaxPayload()) }, Logger: w.logger,
	}
}

// claimIndexDir returns the folder for this stream's indexes, and removes those of its earlier incarnations.
func (w *Worker) claimIndexDir(stream *journal.Journal) string {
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

	var draining sync.WaitGroup
	for _, intake := range []func(taking, working context.Context) error{s.queries.Run, s.tasks.Run, s.records.Run, s.waiting.Run} {
		draining.Add(1)
		parts.Go(func() error {
			defer draining.Done()
			return intake(taking, working)
		})
	}
	parts.Go(func() error { return s.sessions.Follow(working) })
	parts.Go(func() error { return s.retention.Run(taking) })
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
	s.sessions.Wait()
	if w.conn.IsConnected() {
		_ = w.conn.FlushTimeout(time.Second) // the last acks; an event whose ack is lost is recognised when it comes again
	}
	if err := s.store.Close(); err != nil {
		w.logger.Warn("could not store every index; what is missing will be rebuilt", "error", err)
	}
}
