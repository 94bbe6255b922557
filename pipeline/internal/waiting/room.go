// Package waiting holds tasks back until their dependencies have ended.
//
// A waiting task is acknowledged like any other, and stays in the stream. Two things are then worked out from the log:
//
//   - Which tasks that ask to wait have no answer yet. Every worker knows that for all sessions, from the inputs that it
//     follows and from the headers of the answers. A checkpoint in the bucket stands in for answers that have left the
//     stream, and is where a starting worker begins.
//   - When each wait ends. The workers of a session's shard replay its tasks, results and forgets into a graph.
//
// Any of those workers may release a task, since the stream stores only one answer for it. To save work, the worker that
// was handed the deciding input goes first, and the others step in if no answer appears.
package waiting

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
)

const (
	// maxTasks and maxDependencies bound what waits in a namespace.
	maxTasks        = 200_000
	maxDependencies = 1_000_000
	// checkpointBytesPerTask lowers maxTasks under a small payload limit, as the checkpoint is one message.
	checkpointBytesPerTask = 4

	tick = 500 * time.Millisecond
	// stepPatience bounds a step that waits for the follower, which never passes an input that was removed before it came.
	stepPatience = 10 * time.Second
)

// Config holds what a [Room] needs.
type Config struct {
	Journal *journal.Journal
	// Sessions must show each new input to [Room.Observe].
	Sessions *catchup.Sessions
	Shard    answer.Shard
	// Limit is how long a task waits that names no limit. OutputTTL is how long answers are kept, if it is above 0.
	Limit, OutputTTL time.Duration
	// Answer stores the answer of a task whose wait has ended. After an error it is called again.
	Answer func(context.Context, Release) error
	Logger *slog.Logger
}

// Room is the waiting tasks of one incarnation of the stream. It is safe for concurrent use.
type Room struct {
	Config
	// started is the follower's position before the first input that it showed. recovered closes once the tasks up to
	// there are known.
	started   journal.Position
	recovered chan struct{}
	anchor    sync.Once
	// reading guards progress.
	reading *semaphore.Weighted
	progress
	running sync.WaitGroup

	mu sync.Mutex
	// working is set while Run may start goroutines.
	working  context.Context
	observed journal.Position
	// tasks holds, by sequence, the tasks that ask to wait and had no answer at readAt. None is below oldest.
	tasks  map[uint64]task
	oldest uint64
	readAt time.Time
	// admitted and dependencies count towards the limits, and owned counts this shard's tasks.
	admitted, dependencies, owned int
	sessions                      map[string]*session
	advancing
	releasing
}

// task is a task that asks to wait, and has no answer.
type task struct {
	session      *session
	dependencies int32
	// overLimit says that there was no room when it came, so it is rejected if it has to wait.
	overLimit bool
}

// New returns a room that does its work in [Room.Run]. The follower must not have started.
func New(config Config) *Room {
	at := config.Sessions.Position()
	return &Room{
		Config: config, started: at, observed: at, recovered: make(chan struct{}), reading: semaphore.NewWeighted(1),
		tasks: map[uint64]task{}, sessions: map[string]*session{}, releasing: newReleasing(),
	}
}

// Observe takes the stream's next input. It never waits for a graph, so it holds up no other task.
func (r *Room) Observe(id string, record journal.Record) {
	kind, _ := r.Journal.Namespace.Split(record.Subject)
	r.mu.Lock()
	s := r.sessions[id]
	if (s == nil || !s.owned) && (kind != subject.Created || !mayWait(record.Data)) {
		r.observed = record.Position
		r.mu.Unlock()
		return
	}
	r.mu.Unlock()
	next, usable := r.stepOf(record)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.observed = record.Position
	if task, waits := next.waitingTask(); waits {
		r.admit(record.Seq, id, task, true)
	}
	if s := r.sessions[id]; usable && s != nil && s.owned {
		r.enqueue(s, next)
	}
}

// admit adds a task. One that a checkpoint lists has been accepted before, so it is not held to the limits again.
func (r *Room) admit(seq uint64, id string, waiting event.Task, limited bool) {
	s := r.sessions[id]
	if s == nil {
		s = &session{id: id, owned: r.Shard.Owns(id), stale: true}
		r.sessions[id] = s
	}
	added := task{session: s, dependencies: int32(len(waiting.DependsOn))}
	added.overLimit = limited && (r.admitted >= r.capacity() || r.dependencies+len(waiting.DependsOn) > maxDependencies)
	if len(r.tasks) == 0 || seq < r.oldest {
		r.oldest = seq
	}
	r.tasks[seq] = added
	r.count(added, 1)
}

// dismiss removes a task that has its answer, or has left the stream.
func (r *Room) dismiss(seq uint64) {
	gone, found := r.tasks[seq]
	if !found {
		return
	}
	delete(r.tasks, seq)
	delete(r.leaving, seq)
	if r.count(gone, -1); gone.session.tasks == 0 {
		r.retire(gone.session)
	}
}

func (r *Room) count(t task, change int) {
	if t.session.tasks += change; t.session.owned {
		r.owned += change
	}
	if !t.overLimit {
		r.admitted += change
		r.dependencies += change * int(t.dependencies)
	}
}

func (r *Room) capacity() int {
	return min(maxTasks, r.Journal.MaxEventBytes()/checkpointBytesPerTask)
}

// Run releases tasks while taking lasts, and returns once the answers that are under way are out.
func (r *Room) Run(taking, working context.Context) error {
	if retry.Forever(taking, r.Logger, "find the tasks that wait", func() error { return r.recover(taking) }) != nil {
		return nil
	}
	close(r.recovered)
	r.start(taking, working)
	defer r.stop()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	_ = retry.Forever(taking, r.Logger, "look after the tasks that wait", func() error {
		for {
			select {
			case <-taking.Done():
				return nil
			case <-ticker.C:
			}
			if err := errors.Join(r.stepIn(taking), r.keepCheckpoint(taking)); err != nil {
				return err
			}
		}
	})
	return nil
}

func (r *Room) start(taking, working context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taking, r.working = taking, working
	for _, s := range r.sessions {
		if s.owned && s.turn == idle {
			s.turn, r.background = queued, append(r.background, s)
		}
	}
	r.startAdvancing()
}

func (r *Room) stop() {
	r.mu.Lock()
	r.working = nil
	for _, s := range r.sessions {
		if s.timer != nil {
			s.timer.Stop()
		}
	}
	r.mu.Unlock()
	r.running.Wait()
}

// Owned counts the tasks that wait in this worker's shard.
func (r *Room) Owned() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.owned
}

// Counts returns how many tasks wait in each session that has any, in every shard. If the stream cannot be read in good
// time, it returns what is known.
func (r *Room) Counts(ctx context.Context) map[string]uint64 {
	ctx, cancel := context.WithTimeout(ctx, stepPatience/4)
	defer cancel()
	_ = r.refresh(ctx, r.Journal.Now())
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := map[string]uint64{}
	for id, s := range r.sessions {
		if s.tasks > 0 {
			counts[id] = uint64(s.tasks)
		}
	}
	return counts
}
