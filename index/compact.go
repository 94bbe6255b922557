package index

import (
	"context"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Compact removes the bytes of every document that has been forgotten or replaced so far, from the index's files and
// from the caches. Searches go on meanwhile. After an error, only [Store.Drop] is sure to remove them.
func (ix *Index) Compact(ctx context.Context) error {
	analysis.ClearCache()
	if engine := ix.store.config.Semantic; engine != nil {
		engine.ForgetRecent()
	}
	for through := ix.Position().Seq; ; {
		ix.mu.Lock()
		s, err := ix.current()
		if err != nil {
			ix.mu.Unlock()
			return err
		}
		wait := s.FlushRemovals(through)
		ix.mu.Unlock()
		if wait == nil {
			return s.Compact(ctx)
		}
		if err := wait(ctx); err != nil {
			return err
		}
	}
}
