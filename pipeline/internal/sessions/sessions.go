// Package sessions keeps each session's state and index level with the stream.
//
// One follower reads every new input, and puts it in the inbox of its session's actor. The actor applies it to the
// session's state, and then to its index. What the inbox does not reach back to is read from the stream by subject. A
// reader waits until the follower and the actor have passed its sequence.
//
// Events on a bare subject cannot be looked up by session, and republishing them with the session in the subject would let
// later tasks overtake them. So each worker keeps their sequences, and reads them all once as it starts.
//
// An actor takes the lock of its state before Sessions.mu.
package sessions

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const (
	// maxTurns bounds the actors that work at once, and maxReplays those among them that read much from the stream.
	maxTurns   = 64
	maxReplays = 8
)

// Config holds what [Start] needs.
type Config struct {
	Journal *journal.Journal
	Inputs  *inbound.Cache
	Store   *index.Store
	// Dir is the store's folder. It also holds the saved states, and how far this worker has come.
	Dir string
	// Owns says which sessions to apply as their events come. Others are applied only when read.
	Owns func(session string) bool
	// WaitLimit is how long a task waits that names no limit.
	WaitLimit time.Duration
	// StallAfter is how long an index may spend on one event before its readers stop waiting.
	StallAfter time.Duration
	Observer   Observer
	Logger     *slog.Logger
	// Rewound is called at the start if the stream no longer passes through the last event that this worker saw.
	Rewound func(ctx context.Context, seen journal.Position) error
	// Replayed is called for each event that is read from the stream again.
	Replayed func()
	// BeforeApply lets a test make indexing slow.
	BeforeApply func(journal.Record)
}

// Observer is told what happens in the sessions. Its methods must be quick, and must not call back.
type Observer interface {
	// Observe is shown each new event, in order, before its actor. It says whether a task or an agent may be waiting for it.
	Observe(*inbound.Event) (urgent bool)
	// Ended is told of the waits that end in an owned session, and again whenever its events are read again.
	Ended([]session.Wait)
	// Changed is shown the state of an owned session after each turn that has brought it up to date.
	Changed(id string, state *session.State)
}

// Sessions is every session of one incarnation of the stream.
type Sessions struct {
	config  Config
	journal *journal.Journal
	// ctx bounds the goroutines that working counts.
	ctx       context.Context
	working   sync.WaitGroup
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
	position      journal.Position
	behind        waiters
	actors        map[string]*actor
	allInboxBytes int
	scheduled     []*actor
	schedulers    int
	bare          map[string]bareEvents
	bareCount     uint64
	unclean       map[string]*cleanup
	toClean       []string
	cleaners      int
}

// Start removes what is stored of the sessions that were erased while the worker was away, and learns which bare events
// are whose. Actors work until ctx ends. The caller then runs [Sessions.Follow], and at last [Sessions.Close].
func Start(ctx context.Context, config Config) (*Sessions, error) {
	s := &Sessions{
		config:   config,
		journal:  config.Journal,
		ctx:      ctx,
		turns:    semaphore.NewWeighted(maxTurns),
		replays:  semaphore.NewWeighted(maxReplays),
		replaced: make(chan struct{}, 1),
		actors:   map[string]*actor{},
		bare:     map[string]bareEvents{},
		unclean:  map[string]*cleanup{},
	}
	return s, s.survey(ctx)
}

// Following reports whether new events are being read.
func (s *Sessions) Following() bool { return s.following.Load() }

// Close returns once no index is being written, and saves the states. The context given to Start must have ended.
func (s *Sessions) Close() {
	s.mu.Lock() // work starts only under the lock, and not once the context has ended
	for _, a := range s.actors {
		a.setTimer(time.Time{})
	}
	s.mu.Unlock()
	s.working.Wait()
	s.saveLargestFirst()
	s.writeMark()
}

// spawn starts work, unless the sessions are closing. The caller holds the lock, which work does not get.
func (s *Sessions) spawn(work func()) {
	if s.ctx.Err() == nil {
		s.working.Go(work)
	}
}
