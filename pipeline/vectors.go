package pipeline

import (
	"context"
	"fmt"

	"github.com/taskbrief/taskbrief/internal/vectorcache"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// openVectorCache makes no request. A worker without an embedder needs the cache too, to erase what others put there.
func (w *Worker) openVectorCache() (err error) {
	config := vectorcache.Config{Namespace: w.ns, Replicas: w.config.Replicas, Logger: w.logger}
	engine := w.config.Index.Semantic
	if engine != nil {
		config.MaxBytes = engine.CacheBytes()
	}
	if w.vectorCache, err = vectorcache.New(w.conn, config); err == nil && config.MaxBytes > 0 {
		engine.UseCache(w.vectorCache)
	}
	return err
}

// eraseVectors removes the vectors of what a forget names, since much of a text can be worked out from its vector.
// The cache goes by id alone: a result's vector holds its task's subject, and a vector erased needlessly is made again.
func (s *service) eraseVectors(ctx context.Context, d delivery, forget event.Forget) error {
	if err := s.vectorCache.Erase(ctx, d.session, forget.ID); err != nil {
		return fmt.Errorf("erase cached vectors: %w", err)
	}
	if engine := s.config.Index.Semantic; engine != nil {
		return engine.Erase(ctx, d.session, event.Key{Kind: forget.Kind, ID: forget.ID}, d.Seq)
	}
	return nil
}

// finishErasure leaves the vectors for last, when other workers have stopped adding to them.
func (s *service) finishErasure(ctx context.Context, d delivery, report event.Forgotten) error {
	if err := s.eraseVectors(ctx, d, report.Forget); err != nil {
		return err
	}
	return s.publishForgotten(ctx, d, report)
}
