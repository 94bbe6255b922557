package waiting

import (
	"container/heap"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Cause says why a wait ended.
type Cause string

// The causes. A task gets task.ready for each but the last.
const (
	Satisfied Cause = "satisfied"
	Blocked   Cause = "blocked"
	TimedOut  Cause = "timeout"
	Cycle     Cause = "cycle"
	Cancelled Cause = "cancelled"
	refused   Cause = "refused"
)

// Causes lists those that lead to a task.ready.
var Causes = []Cause{Satisfied, Blocked, TimedOut, Cycle, Cancelled}

// outcome is how a task id has ended, as far as its dependents care.
type outcome uint8

const (
	open outcome = iota
	retrying
	succeeded
	failed
	skipped
)

func (o outcome) blocks() bool { return o == failed || o == skipped }

// graph holds one session's task ids, and decides when each wait ends. It is a function of the session's inputs alone, so
// every worker comes to the same decisions.
type graph struct {
	nodes     map[string]*node
	deadlines deadlines
	// ended is told of each wait that ends, with the input that ended it. A limit that passes has a time but no sequence.
	ended func(w *wait, cause Cause, by journal.Position)
}

// node is a task id.
type node struct {
	id string
	// dependsOn and taskAttempt are those of its newest publication. taskAttempt is 0 if there is none.
	dependsOn                  []*node
	taskAttempt, resultAttempt int32
	outcome                    outcome
	// waits holds its own publications that wait, and dependents those of others that name it.
	waits, dependents waitList
}

// wait is one publication of a task that waits.
type wait struct {
	seq       uint64
	deadline  time.Time
	node      *node
	dependsOn []*node
	// unmet counts the dependencies that have not succeeded.
	attempt, unmet int32
	// place is its index among the deadlines, or -1 if it does not wait.
	place int
	// level serves the search for cycles.
	level int
}

func newGraph(ended func(*wait, Cause, journal.Position)) *graph {
	return &graph{nodes: map[string]*node{}, ended: ended}
}

// apply takes the session's next input. If full, a task that would have to wait is refused.
func (g *graph) apply(s step, full bool) {
	g.expire(s.at.Time)
	switch input := s.input.(type) {
	case event.Task:
		n := g.publish(input)
		if input.Waits() {
			g.begin(&wait{seq: s.at.Seq, deadline: deadlineOf(s.at, input), node: n, dependsOn: n.dependsOn, attempt: n.taskAttempt, place: -1}, s.at, full)
		}
	case event.Result:
		g.finish(input, s.at)
	case event.Forget:
		g.forget(document.Forgets(input), s.at)
	}
}

// expire ends the waits whose limit has passed. The graph must have every input stored before now.
func (g *graph) expire(now time.Time) {
	for len(g.deadlines) > 0 && g.deadlines[0].deadline.Before(now) {
		first := g.deadlines[0]
		g.end(first, TimedOut, journal.Position{Time: first.deadline})
	}
}

func (g *graph) node(id string) *node {
	n := g.nodes[id]
	if n == nil {
		n = &node{id: id}
		g.nodes[id] = n
	}
	return n
}

func (g *graph) publish(task event.Task) *node {
	n, attempt := g.node(task.ID), int32(max(task.Attempt, 1))
	// A failed task that is published again is being tried again, whatever its result said.
	if n.outcome != succeeded && (attempt > n.resultAttempt || attempt == n.resultAttempt && n.taskAttempt > 0) {
		n.outcome = open
	}
	n.taskAttempt, n.dependsOn = attempt, make([]*node, len(task.DependsOn))
	for i, id := range task.DependsOn {
		n.dependsOn[i] = g.node(id)
	}
	return n
}

func (g *graph) begin(w *wait, at journal.Position, full bool) {
	w.unmet = int32(len(w.where(isUnmet)))
	switch {
	case w.unmet == 0:
		g.ended(w, Satisfied, at)
	case len(w.where(outcome.blocks)) > 0:
		g.ended(w, Blocked, at)
	case full:
		g.ended(w, refused, at)
	default:
		heap.Push(&g.deadlines, w)
		w.node.waits.add(w)
		for _, dependency := range w.dependsOn {
			dependency.dependents.add(w)
		}
		if closesCycle(w, 8+int(math.Sqrt(float64(len(g.deadlines))))) {
			for _, member := range cycleThrough(w) {
				g.end(member, Cycle, at)
			}
		}
	}
}

func (g *graph) finish(result event.Result, at journal.Position) {
	n := g.node(result.TaskID)
	attempt := int32(document.AttemptOf(result, int(n.taskAttempt), int(n.resultAttempt)))
	for _, own := range n.waits.all() {
		if attempt >= own.attempt { // a late report of an earlier attempt is no result for this one
			g.end(own, Cancelled, at)
		}
	}
	if !document.Counts(int(attempt), int(n.resultAttempt)) {
		return
	}
	n.resultAttempt = attempt
	switch {
	case !result.Failed():
		g.settle(n, succeeded, at)
	case attempt < n.taskAttempt:
		g.settle(n, open, at)
	case !result.IsFinal():
		g.settle(n, retrying, at)
	case strings.EqualFold(result.Status, event.StatusSkipped):
		g.settle(n, skipped, at)
	default:
		g.settle(n, failed, at)
	}
}

func (g *graph) forget(named document.Selection, at journal.Position) {
	if named.All {
		for len(g.deadlines) > 0 {
			g.end(g.deadlines[0], Cancelled, at)
		}
		g.nodes = map[string]*node{}
		return
	}
	n := g.nodes[named.ID]
	if n == nil {
		return
	}
	if named.Names(event.Key{Kind: event.KindTask, ID: n.id}) {
		for _, own := range n.waits.all() {
			g.end(own, Cancelled, at)
		}
		n.taskAttempt, n.dependsOn = 0, nil
	}
	if named.Names(event.Key{Kind: event.KindResult, ID: n.id}) {
		n.resultAttempt = 0
		g.settle(n, open, at)
	}
}

// settle changes a task's outcome, and ends the waits that this decides.
func (g *graph) settle(n *node, to outcome, at journal.Position) {
	from := n.outcome
	if n.outcome = to; isUnmet(from) == isUnmet(to) && !to.blocks() {
		return
	}
	for _, w := range n.dependents.all() {
		switch {
		case to.blocks():
			g.end(w, Blocked, at)
		case to != succeeded:
			w.unmet++
		default:
			if w.unmet--; w.unmet == 0 {
				g.end(w, Satisfied, at)
			}
		}
	}
}

func (g *graph) end(w *wait, cause Cause, by journal.Position) {
	heap.Remove(&g.deadlines, w.place)
	w.node.waits.noteEnded()
	for _, dependency := range w.dependsOn {
		dependency.dependents.noteEnded()
	}
	g.ended(w, cause, by)
}

func isUnmet(o outcome) bool { return o != succeeded }

func (w *wait) hasEnded() bool { return w.place < 0 }

// where lists the dependencies that have some outcome.
func (w *wait) where(has func(outcome) bool) (ids []string) {
	for _, dependency := range w.dependsOn {
		if has(dependency.outcome) {
			ids = append(ids, dependency.id)
		}
	}
	return ids
}

// upstream lists the finished tasks that the dependencies depend on, directly or not, nearest first.
func upstream(dependsOn []*node) (ids []string) {
	const maxEdges = 128
	var found []*node
	edges := 0
	climb := func(from *node) {
		for i := 0; i < len(from.dependsOn) && edges < maxEdges; i, edges = i+1, edges+1 {
			if above := from.dependsOn[i]; !slices.Contains(found, above) {
				found = append(found, above)
			}
		}
	}
	for _, dependency := range dependsOn {
		climb(dependency)
	}
	for i := 0; i < len(found); i++ {
		if climb(found[i]); found[i].resultAttempt > 0 {
			ids = append(ids, found[i].id)
		}
	}
	return ids
}
