// Package catchup keeps each session's index level with the stream.
//
// One follower reads every new input and queues it for its session. A session whose index is further behind than its
// queue reaches is back-filled from the stream by subject. A reader waits until both have passed its sequence.
//
// A feed is one session's queue. A round empties it into the index, after any back-fill. A round takes one or more
// turns, between which it gives its place to other sessions. A cleanup takes erased bytes out of an index's files.
package catchup

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const (
	// Past either bound a session's queue is dropped, and the session reads the stream instead.
	maxSessionQueueBytes = 16 << 20
	maxQueueBytes        = 64 << 20
	// maxIdleFeeds bounds the idle sessions remembered. One that is not costs one request when it next stirs.
	maxIdleFeeds = 100_000
	// maxTurns bounds the sessions being written at once, and maxReplays those that hold a consumer.
	maxTurns   = 64
	maxReplays = 8
	// maxSchedulers bounds those of them that no reader is waiting for.
	maxSchedulers = 4
)

// Config holds what [Start] needs.
type Config struct {
	Journal *journal.Journal
	Store   *index.Store
	// Dir is the store's folder. A file there notes how far this worker has come.
	Dir string
	// Owns says which sessions to index as their events come. Others are indexed only when read.
	Owns   func(session string) bool
	Logger *slog.Logger
	// Rewound is called at the start if the stream no longer passes through the last event that this worker saw.
	Rewound func(ctx context.Context, seen journal.Position) error
	// Replayed is called for each event that a back-fill reads.
	Replayed func()
	// Observe, if set, is shown each new input of a session, in order, before the follower passes it. It must be quick.
	Observe func(session string, record journal.Record)
	// BeforeApply lets a test make indexing slow.
	BeforeApply func(journal.Record)
}

// Sessions is every session of one incarnation of the stream.
type Sessions struct {
	config  Config
	journal *journal.Journal
	// ctx bounds the goroutines that feed indexes.
	ctx       context.Context
	feeding   sync.WaitGroup
	turns     *semaphore.Weighted
	replays   *semaphore.Weighted
	following atomic.Bool
	// replaced ends Follow when a reader is the first to find that the stream was replaced.
	replaced chan struct{}
	// surveyed says that the start is complete, and marked is what the mark on disk says.
	surveyed       bool
	marked         mark
	removedAtStart uint64

	mu sync.Mutex
	// position is the last input that the follower has passed.
	position    journal.Position
	behind      waiters
	feeds       map[string]*feed
	queuedBytes int
	scheduled   []*feed
	schedulers  int
	bare        map[string]bareEvents
	bareCount   uint64
	unclean     map[string]*cleanup
	toClean     []string
	cleaners    int
}

// Start removes the indexes of the sessions that were erased while the worker was away, and learns which bare events are whose.
// Sessions are fed until ctx ends. The caller then runs [Sessions.Follow], and at last [Sessions.Wait].
func Start(ctx context.Context, config Config) (*Sessions, error) {
	s := &Sessions{
		config:   config,
		journal:  config.Journal,
		ctx:      ctx,
		turns:    semaphore.NewWeighted(maxTurns),
		replays:  semaphore.NewWeighted(maxReplays),
		replaced: make(chan struct{}, 1),
		feeds:    map[string]*feed{},
		bare:     map[string]bareEvents{},
		unclean:  map[string]*cleanup{},
	}
	return s, s.survey(ctx)
}

// Following reports whether new events are being read.
func (s *Sessions) Following() bool { return s.following.Load() }

// Wait returns once no index is being written. The context given to Start must have ended.
func (s *Sessions) Wait() {
	s.mu.Lock() // a feed starts only under the lock, and not once the context has ended
	defer s.writeMark()
	defer s.feeding.Wait()
	s.mu.Unlock()
}
