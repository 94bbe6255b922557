// Package retention takes things out again: it reports on forgets, erases bytes, and removes old answers, idle and
// forgotten sessions, and old versions of files.
package retention

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/vectorcache"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
)

// noteSweepAge has the notes swept every minute.
const noteSweepAge = 10 * time.Minute

// Config holds what a [Manager] needs.
type Config struct {
	Journal  *journal.Journal
	Sessions *sessions.Sessions
	Outbox   *answer.Outbox
	Waiting  Waiting
	Queues   Queues
	Shard    answer.Shard
	WorkerID string
	// Vectors is needed without an embedder too, to erase what other workers put there. Semantic is then nil.
	Vectors  *vectorcache.Cache
	Semantic *semantic.Engine

	OutputTTL, SessionTTL, PurgeAfter, EraseWait, AckWait time.Duration
	// PruneAfter is how long an old version of a file stays for the queries that are under way.
	PruneAfter time.Duration
	// Forgotten is called for each forget that is complete.
	Forgotten func()
	// NotErased, if set, lists the copies outside the stream.
	NotErased func() []event.Warning
	Logger    *slog.Logger
}

// Waiting knows the tasks that have been acknowledged, and wait for their answers.
type Waiting interface {
	// Checkpoint notes which they are, so that answers may leave the stream.
	Checkpoint(context.Context) error
	// Counts counts each session's.
	Counts(context.Context) (map[string]uint64, error)
	// Has reports whether the task at a sequence is one.
	Has(seq uint64) bool
}

// Queues knows the tasks that agents have yet to finish.
type Queues interface {
	// HasQueues reports whether any queue may exist.
	HasQueues() bool
	// Owes reports whether a queue owes a task of a session in this worker's shard, or is expected to.
	Owes(ctx context.Context, session string) (bool, error)
}

// Manager is safe for concurrent use.
type Manager struct {
	Config
	consumers *consumerWatch
	// answers keeps what has been read of some sessions' answers, and reading bounds those that are being read.
	answers          *lru.Cache[string, *answers]
	reading, working *semaphore.Weighted
	// Each of these belongs to one chore.
	idle, idleBare, purged, erased *cursor

	mu sync.Mutex
	// unpruned has the sessions whose synced files have changed.
	unpruned map[string]changes
}

// New returns a manager, whose chores start with [Manager.Run].
func New(config Config) *Manager {
	m := &Manager{
		Config:    config,
		consumers: &consumerWatch{journal: config.Journal, lock: semaphore.NewWeighted(1)},
		reading:   semaphore.NewWeighted(maxReading),
		working:   semaphore.NewWeighted(maxWorking),
		unpruned:  map[string]changes{},
	}
	m.answers, _ = lru.New[string, *answers](maxKept) // fails only on a size below 1
	m.idle = m.cursor("idle")
	m.idleBare = m.cursor("idle-bare")
	m.purged = m.cursor("purged")
	m.erased = m.cursor("erased")
	return m
}

// Run does the chores until ctx ends. Every worker does; doing it twice is harmless.
func (m *Manager) Run(ctx context.Context) error {
	var chores sync.WaitGroup
	defer chores.Wait()
	every := func(ttl time.Duration, what string, chore func(ctx context.Context, before time.Time) error) {
		if ttl > 0 {
			chores.Go(func() { m.repeat(ctx, ttl, what, chore) })
		}
	}
	every(keptFor, "free memory", m.dropKeptAnswers)
	every(m.SessionTTL, "forget idle sessions", m.forgetIdleSessions)
	if m.Journal.Adopted {
		return nil
	}
	every(m.OutputTTL, "expire outputs", m.expireOutputs)
	every(m.OutputTTL, "expire the requests of erased sessions", m.expireErasures)
	every(m.PurgeAfter, "purge forgotten sessions", m.purgeForgotten)
	every(m.PruneAfter, "remove old versions of files", m.prune)
	chores.Go(func() { m.makeRoomForErasures(ctx) })
	sweep := &noteSweep{journal: m.Journal}
	_ = sweep.run(ctx, time.Time{}) // at once, as the bucket may be full of them
	every(noteSweepAge, "remove the notes of finished erasures", sweep.run)
	return nil
}

// repeat runs a chore often enough that nothing outlives its TTL by more than a tenth, or an hour.
func (m *Manager) repeat(ctx context.Context, ttl time.Duration, what string, chore func(ctx context.Context, before time.Time) error) {
	interval := min(max(ttl/10, 50*time.Millisecond), time.Hour)
	for wait := min(interval, time.Minute); ; wait = interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := chore(ctx, m.Journal.Now().Add(-ttl)); err != nil && ctx.Err() == nil {
			m.Logger.Warn("could not "+what, "error", err)
		}
	}
}

// marks holds how far a removal goes, by the name of the note that tells other workers so.
type marks map[string]uint64

// remove is the one way in which answers and forgets leave the stream. It first notes what could be learnt from them.
// A full account refuses notes too, so there the notes have to come second.
func (m *Manager) remove(ctx context.Context, notes marks, removal func() error) error {
	note := func() error {
		return m.work(ctx, func() error {
			err := m.Waiting.Checkpoint(ctx)
			for name, seq := range notes {
				if err == nil {
					err = m.Journal.RaiseNote(ctx, name, seq)
				}
			}
			return err
		})
	}
	refusal := note()
	if err := unlessOutOfRoom(refusal); err != nil {
		return err
	}
	if err := removal(); err != nil || refusal == nil {
		return err
	}
	return unlessOutOfRoom(note())
}

func unlessOutOfRoom(err error) error {
	if journal.IsOutOfRoom(err) {
		return nil
	}
	return err
}
