package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/catchup"
	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/internal/prune"
)

// drainPatience is how long a stopping worker spends on the events that it holds. The rest go to another.
const drainPatience = 8 * time.Second

// service is the worker's state for one incarnation of the stream. A replaced stream gets a new one.
type service struct {
	*Worker
	journal  *journal.Journal
	store    *index.Store
	sessions *catchup.Sessions
	outbox   *outbox
	pruner   *prune.Pruner
	// Tasks have a consumer of their own, so that a bulk load of records is not a queue in front of them.
	tasks, records *consumer
	holderScans    singleflight.Group
	answering      atomic.Bool

	// working outlives the order to stop, for as long as the drain takes.
	working     context.Context
	stopWorking context.CancelFunc
}

func (w *Worker) openService(ctx context.Context) (_ *service, err error) {
	s := &service{Worker: w}
	s.journal, err = journal.Open(ctx, w.conn, journal.Config{
		Namespace: w.ns, Replicas: w.config.Replicas, MaxBytes: w.config.StreamMaxBytes, Logger: w.logger,
	})
	if err != nil {
		return nil, err
	}
	indexes := w.config.Index
	indexes.Dir = s.claimIndexDir()
	if s.store, err = index.Open(indexes); err != nil {
		return nil, err
	}
	s.outbox = newOutbox(s.journal)
	s.pruner = s.newPruner()
	s.tasks, s.records = newConsumer(s, taskQueue), newConsumer(s, recordQueue)
	s.working, s.stopWorking = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, s.stopWorking)() // there is nothing to drain yet
	s.sessions, err = catchup.Start(s.working, catchup.Config{
		Journal:     s.journal,
		Store:       s.store,
		Dir:         indexes.Dir,
		Owns:        w.shard.owns,
		Logger:      w.logger,
		Replayed:    w.metrics.replayed.Inc,
		BeforeApply: w.config.beforeApply,
	})
	// Made here, so that a worker without the right to make them says so and exits.
	for _, c := range []*consumer{s.tasks, s.records} {
		if err == nil {
			_, err = c.durable(ctx)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// claimIndexDir returns the folder for this stream's indexes, and removes those of its earlier incarnations.
func (s *service) claimIndexDir() string {
	parent := filepath.Join(s.config.Index.Dir, s.journal.Name)
	earlier, _ := os.ReadDir(parent)
	for _, entry := range earlier {
		if entry.Name() == s.journal.Epoch {
			continue
		}
		if err := os.RemoveAll(filepath.Join(parent, entry.Name())); err != nil {
			s.logger.Warn("could not remove the indexes of an earlier stream", "error", err)
		}
	}
	return filepath.Join(parent, s.journal.Epoch)
}

// run serves until ctx ends and the drain is over, or returns [journal.ErrReplaced].
func (s *service) run(ctx context.Context) error {
	defer s.close()
	parts, working := errgroup.WithContext(s.working)
	taking, stopTaking := context.WithCancel(ctx)
	defer stopTaking()
	defer context.AfterFunc(working, stopTaking)()

	var draining sync.WaitGroup
	for _, intake := range []func(taking, working context.Context) error{s.serveQueries, s.tasks.run, s.records.run} {
		draining.Add(1)
		parts.Go(func() error {
			defer draining.Done()
			return intake(taking, working)
		})
	}
	parts.Go(func() error { return s.sessions.Follow(working) })
	parts.Go(func() error { return s.keepHouse(taking) })
	s.current.Store(s)
	s.logger.Info("serving", "stream", s.journal.Name, "shard", s.shard.String(), "worker", s.id)

	<-taking.Done()
	s.current.Store(nil)
	giveUp := time.AfterFunc(drainPatience, s.stopWorking)
	defer giveUp.Stop()
	draining.Wait()
	s.stopWorking()
	if err := parts.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *service) close() {
	s.stopWorking()
	s.sessions.Wait()
	if s.conn.IsConnected() {
		_ = s.conn.FlushTimeout(time.Second) // the last acks; an event whose ack is lost is recognised when it comes again
	}
	if err := s.store.Close(); err != nil {
		s.logger.Warn("could not store every index; what is missing will be rebuilt", "error", err)
	}
}
