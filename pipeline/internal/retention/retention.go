// Package retention takes things out again: it reports on forgets, erases bytes, and expires old answers, idle sessions
// and old versions of files.
package retention

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/vectorcache"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
	"github.com/taskbrief/taskbrief/pipeline/internal/retention/prune"
)

// Config holds what a [Keeper] needs.
type Config struct {
	Journal  *journal.Journal
	Sessions *catchup.Sessions
	Outbox   *answer.Outbox
	Shard    answer.Shard
	WorkerID string
	// Vectors is needed without an embedder too, to erase what other workers put there. Semantic is then nil.
	Vectors  *vectorcache.Cache
	Semantic *semantic.Engine

	OutputTTL, SessionTTL, EraseWait, AckWait time.Duration
	// PruneAfter is how long an old version of a file stays for the queries that are under way.
	PruneAfter time.Duration

	// BeforeRemoval is called before answers leave the stream, for those who learn from them which tasks still wait.
	BeforeRemoval func(context.Context) error

	// Forgotten is called for each forget that is complete.
	Forgotten func()
	Logger    *slog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	Config
	pruner      *prune.Pruner
	holderScans singleflight.Group
}

// New returns a keeper, whose chores start with [Keeper.Run].
func New(config Config) *Keeper {
	return &Keeper{Config: config, pruner: prune.New(prune.Config{
		Journal: config.Journal,
		Briefed: func(ctx context.Context, limit uint64) (uint64, error) {
			return answer.Tasks.Finished(ctx, config.Journal, limit)
		},
		IsWorkers: answer.IsWorkers,
	})}
}

// Note is told of every valid input, as it may make an old version of a file needless.
func (k *Keeper) Note(d answer.Delivery, input event.Input) {
	k.pruner.Note(d.Session, d.Position, input)
}

// Run expires outputs, idle sessions and old files until ctx ends. Every worker does; doing it twice is harmless.
func (k *Keeper) Run(ctx context.Context) error {
	var chores sync.WaitGroup
	if ttl := k.OutputTTL; ttl > 0 && !k.Journal.Adopted {
		chores.Go(func() { k.every(ctx, ttl, "expire outputs", k.expireOutputs) })
	}
	if ttl := k.SessionTTL; ttl > 0 {
		chores.Go(func() { k.every(ctx, ttl, "forget idle sessions", k.forgetIdleSessions) })
	}
	chores.Go(func() { k.every(ctx, k.PruneAfter, "remove superseded files", k.pruner.Prune) })
	chores.Wait()
	return nil
}

// every runs a chore often enough that nothing outlives its TTL by more than a tenth, or an hour.
func (k *Keeper) every(ctx context.Context, ttl time.Duration, what string, chore func(ctx context.Context, before time.Time) error) {
	interval := min(max(ttl/10, 50*time.Millisecond), time.Hour)
	for wait := min(interval, time.Minute); ; wait = interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := chore(ctx, k.Journal.Now().Add(-ttl)); err != nil && ctx.Err() == nil {
			k.Logger.Warn("could not "+what, "error", err)
		}
	}
}
