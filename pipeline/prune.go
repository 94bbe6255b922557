package pipeline

import (
	"context"

	"github.com/taskbrief/taskbrief/internal/prune"
)

// newPruner returns what removes the superseded versions of synced files.
func (s *service) newPruner() *prune.Pruner {
	return prune.New(prune.Config{
		Journal: s.journal,
		Briefed: func(ctx context.Context, limit uint64) (uint64, error) { return s.finished(ctx, taskQueue, limit) },
		IsWorkers: func(durable string) bool {
			_, takesTasks := taskQueue.shardOf(durable)
			_, takesRecords := recordQueue.shardOf(durable)
			return takesTasks || takesRecords
		},
	})
}
