// Package retention takes things out again: it reports on forgets, erases bytes, and removes old answers, idle and
// forgotten sessions, and old versions of files.
package retention

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/vectorcache"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
	"github.com/taskbrief/taskbrief/pipeline/internal/retention/prune"
)

// noteSweepAge has the notes swept every minute.
const noteSweepAge = 10 * time.Minute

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

	OutputTTL, SessionTTL, PurgeAfter, EraseWait, AckWait time.Duration
	// PruneAfter is how long an old version of a file stays for the queries that are under way.
	PruneAfter time.Duration

	// BeforeRemoval is called before answers leave the stream, for those who learn from them which tasks still wait.
	BeforeRemoval func(context.Context) error
	// Waiting, if set, counts each session's waiting tasks. A session that has some is not idle.
	Waiting func(context.Context) map[string]uint64

	// Forgotten is called for each forget that is complete.
	Forgotten func()
	Logger    *slog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	Config
	pruner  *prune.Pruner
	lookout *lookout
	shelf   *shelf
	working *semaphore.Weighted
	// Each of these belongs to one chore.
	idle, idleBare, purged, erased *cursor
}

// New returns a keeper, whose chores start with [Keeper.Run].
func New(config Config) *Keeper {
	k := &Keeper{Config: config, pruner: prune.New(prune.Config{
		Journal: config.Journal,
		Briefed: func(ctx context.Context, limit uint64) (uint64, error) {
			return answer.Tasks.Finished(ctx, config.Journal, limit)
		},
		IsWorkers: answer.IsWorkers,
	})}
	k.lookout = &lookout{journal: config.Journal, lock: semaphore.NewWeighted(1)}
	k.shelf, k.working = newShelf(), semaphore.NewWeighted(maxWorking)
	k.idle, k.idleBare, k.purged, k.erased = k.cursor("idle"), k.cursor("idle-bare"), k.cursor("purged"), k.cursor("erased")
	return k
}

// Note is told of every valid input, as it may make an old version of a file needless.
func (k *Keeper) Note(d answer.Delivery, input event.Input) {
	k.pruner.Note(d.Session, d.Position, input)
}

// Run does the chores until ctx ends. Every worker does; doing it twice is harmless.
func (k *Keeper) Run(ctx context.Context) error {
	var chores sync.WaitGroup
	if ttl := k.OutputTTL; ttl > 0 && !k.Journal.Adopted {
		chores.Go(func() { k.every(ctx, ttl, "expire outputs", k.expireOutputs) })
		chores.Go(func() { k.every(ctx, ttl, "expire the requests of erased sessions", k.expireErasures) })
	}
	if after := k.PurgeAfter; after > 0 && !k.Journal.Adopted {
		chores.Go(func() { k.every(ctx, after, "purge forgotten sessions", k.purgeForgotten) })
	}
	if sweep := (&noteSweep{journal: k.Journal}); !k.Journal.Adopted {
		chores.Go(func() {
			_ = sweep.run(ctx, time.Time{}) // at once, as an earlier release may have filled the bucket
			k.every(ctx, noteSweepAge, "remove the notes of finished erasures", sweep.run)
		})
		chores.Go(func() { k.makeRoomForErasures(ctx) })
	}
	chores.Go(func() { k.every(ctx, keptFor, "free memory", k.shelf.expire) })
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
