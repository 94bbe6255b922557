// Package waiting knows which tasks that ask to wait have no answer yet, and hands each back to be answered when its wait ends.
//
// A waiting task is acknowledged like any other, and stays in the stream. Its session's state says when the wait ends. That
// it has no answer is known to every worker, for all sessions, from the inputs that it follows and from the headers of the
// answers. A checkpoint in the bucket stands in for answers that have left the stream, and is where a starting worker begins.
//
// Any worker of the session's shard may release a task, since the stream stores only one answer for it. To save work, the
// worker that was handed the deciding input goes first, and the others step in if no answer appears.
package waiting

import (
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const (
	// maxTasks and MaxDependencies bound what waits in a namespace.
	maxTasks        = 200_000
	MaxDependencies = 1_000_000
	// checkpointBytesPerTask lowers maxTasks under a small payload limit, as the checkpoint is one message.
	checkpointBytesPerTask = 4
	// headStart is how long a release is left to the worker that was handed the deciding input.
	headStart = time.Second
	// maxTaken bounds the inputs that this worker remembers having been handed.
	maxTaken = 1 << 14
)

// Pending is the tasks that ask to wait and have no answer. It is a sessions.Observer, and safe for concurrent use.
type Pending struct {
	shard answer.Shard
	// Capacity bounds the tasks.
	Capacity int
	// hasDue tells the releaser that due has grown.
	hasDue chan struct{}
	taken  *lru.Cache[uint64, struct{}]

	mu sync.Mutex
	// tasks holds them by sequence, as of readAt. None is below oldest.
	tasks  map[uint64]*task
	oldest uint64
	readAt time.Time
	// inSession counts each session's, and owned this shard's. admitted and dependencies count towards the limits.
	inSession                     map[string]uint64
	owned, admitted, dependencies int
	// ended holds those whose waits have ended. This worker is to answer those of due, and leaves those of deferred, which is
	// by the deciding input, to another for now.
	ended    map[uint64]*task
	due      []*task
	deferred map[uint64]*deferral
}

type task struct {
	journal.Position
	session      string
	dependencies int32
	// overLimit says that there was no room when it came, so it is rejected if it has to wait.
	overLimit bool
	// hasRival says that another worker may have sent an answer that has not arrived.
	hasRival bool
}

type deferral struct {
	tasks []*task
	since time.Time
}

// NewPending returns an empty set, for a stream whose events may take maxEventBytes.
func NewPending(shard answer.Shard, maxEventBytes int) *Pending {
	taken, _ := lru.New[uint64, struct{}](maxTaken) // fails only on a size below 1
	return &Pending{
		shard: shard, Capacity: min(maxTasks, maxEventBytes/checkpointBytesPerTask), hasDue: make(chan struct{}, 1), taken: taken,
		tasks: map[uint64]*task{}, inSession: map[string]uint64{}, ended: map[uint64]*task{}, deferred: map[uint64]*deferral{},
	}
}

// Observe takes the stream's next input, and says whether tasks wait in its session.
func (p *Pending) Observe(e *inbound.Event) (urgent bool) {
	added := waitingTask(e)
	p.mu.Lock()
	defer p.mu.Unlock()
	if added != nil {
		p.add(added, true)
	}
	return p.inSession[e.Session] > 0
}

// waitingTask returns nil for any other input.
func waitingTask(e *inbound.Event) *task {
	decoded, _ := inbound.As[event.Task](e)
	if !decoded.Waits() {
		return nil
	}
	return &task{Position: e.Position, session: e.Session, dependencies: int32(len(decoded.DependsOn))}
}

// add is called with the lock held. A task that a checkpoint lists has been accepted before, and is not limited again.
func (p *Pending) add(t *task, limited bool) {
	t.overLimit = limited && (p.admitted >= p.Capacity || p.dependencies+int(t.dependencies) > MaxDependencies)
	if len(p.tasks) == 0 || t.Seq < p.oldest {
		p.oldest = t.Seq
	}
	p.tasks[t.Seq] = t
	p.count(t, 1)
	if t.overLimit && p.shard.Owns(t.session) {
		p.end(t, t.Seq)
	}
}

// dismiss removes a task that has its answer, or has left the stream.
func (p *Pending) dismiss(seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if gone := p.tasks[seq]; gone != nil {
		delete(p.tasks, seq)
		delete(p.ended, seq)
		p.count(gone, -1)
	}
}

func (p *Pending) count(t *task, change int) {
	p.inSession[t.session] += uint64(change)
	if p.inSession[t.session] == 0 {
		delete(p.inSession, t.session)
	}
	if p.shard.Owns(t.session) {
		p.owned += change
	}
	if !t.overLimit {
		p.admitted += change
		p.dependencies += change * int(t.dependencies)
	}
}

// Ended takes waits that have ended, also those that were answered long ago.
func (p *Pending) Ended(waits []session.Wait) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, wait := range waits {
		if t := p.tasks[wait.Seq]; t != nil {
			p.end(t, wait.EndedBy.Seq)
		}
	}
}

// end is called with the lock held. Nobody is handed a limit that passes, which has no sequence.
func (p *Pending) end(t *task, decidedBy uint64) {
	if p.ended[t.Seq] != nil {
		return
	}
	p.ended[t.Seq] = t
	switch {
	case decidedBy == 0:
		t.hasRival = true
		p.makeDue(t)
	case p.taken.Contains(decidedBy):
		p.makeDue(t)
	default:
		p.leave(t, decidedBy)
	}
}

func (p *Pending) makeDue(tasks ...*task) {
	p.due = append(p.due, tasks...)
	select {
	case p.hasDue <- struct{}{}:
	default:
	}
}

func (p *Pending) leave(t *task, decidedBy uint64) {
	if p.deferred[decidedBy] == nil {
		p.deferred[decidedBy] = &deferral{since: time.Now()}
	}
	p.deferred[decidedBy].tasks = append(p.deferred[decidedBy].tasks, t)
}

// Took is told of each waiting task, result and forget that this worker is handed.
func (p *Pending) Took(seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken.Add(seq, struct{}{})
	if left := p.deferred[seq]; left != nil {
		delete(p.deferred, seq)
		p.makeDue(left.tasks...)
	}
}

// takeOverdue returns what has been left to other workers for long enough.
func (p *Pending) takeOverdue() (overdue []*task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for decidedBy, left := range p.deferred {
		if time.Since(left.since) >= headStart {
			delete(p.deferred, decidedBy)
			slices.Reverse(left.tasks) // the other worker may be alive, and busy at the start of a long list
			overdue = append(overdue, left.tasks...)
		}
	}
	for _, t := range overdue {
		t.hasRival = true
	}
	return overdue
}

// Has reports whether the task at a sequence asks to wait, and is not known to have an answer.
func (p *Pending) Has(seq uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tasks[seq] != nil
}

// IsOverLimit reports whether there was no room for the task at a sequence to wait.
func (p *Pending) IsOverLimit(seq uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tasks[seq] != nil && p.tasks[seq].overLimit
}

// Owned counts the tasks that wait in this worker's shard.
func (p *Pending) Owned() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.owned
}

// KnownCounts returns how many tasks wait in each session that has any, as far as this worker knows by now.
func (p *Pending) KnownCounts() map[string]uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.inSession)
}

// seqs lists the tasks up to a sequence, in order.
func (p *Pending) seqs(through uint64) []uint64 {
	p.mu.Lock()
	seqs := slices.Collect(maps.Keys(p.tasks))
	p.mu.Unlock()
	slices.Sort(seqs)
	end, _ := slices.BinarySearch(seqs, through+1)
	return seqs[:end]
}
