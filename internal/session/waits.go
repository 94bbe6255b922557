package session

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Cause says why a wait ended.
type Cause string

// The causes.
const (
	Satisfied Cause = "satisfied"
	Blocked   Cause = "blocked"
	TimedOut  Cause = "timeout"
	Cycle     Cause = "cycle"
	Cancelled Cause = "cancelled"
)

// Causes lists every [Cause].
var Causes = []Cause{Satisfied, Blocked, TimedOut, Cycle, Cancelled}

// Wait is one publication of a task that asks to wait for its dependencies.
type Wait struct {
	Seq      uint64
	TaskID   string
	Attempt  int
	Deadline time.Time
	// Cause is empty until the wait ends, and EndedBy is then the event that ended it. A limit has a time but no sequence.
	Cause   Cause
	EndedBy event.Position
	// DependsOn lists its dependencies. Once it has ended, it lists those that blocked it, or else those that had not succeeded.
	DependsOn []string

	// The rest is set only while it waits.
	task         *Task
	dependencies []*Task
	// unmet counts the dependencies that have not succeeded, and place is its index among the deadlines.
	unmet, place int
	// level and reachedBy, which is the last search that came to it, serve the search for cycles.
	level     int
	reachedBy uint64
}

// HasEnded reports whether the task is due its brief.
func (w *Wait) HasEnded() bool { return w.Cause != "" }

// dropIDs is for a wait that has ended, or nil.
func (w *Wait) dropIDs() {
	if w != nil {
		w.TaskID, w.DependsOn = "", nil
	}
}

// where lists the dependencies that have some outcome.
func (w *Wait) where(has func(Outcome) bool) []string {
	var ids []string
	for _, dependency := range w.dependencies {
		if has(dependency.Outcome) {
			ids = append(ids, dependency.ID)
		}
	}
	return ids
}

func isUnmet(o Outcome) bool { return o != Succeeded }

func (t *Task) isUnderWay() bool { return t.Run != nil && isUnmet(t.Outcome) }

// Wait returns the wait of the publication at a sequence, if it asked for one. While it waits, DependsOn lists the
// dependencies that hold it back. Long after its session was forgotten, any publication counts as a wait that was cancelled.
func (s *State) Wait(seq uint64) (Wait, bool) {
	w := s.Waits[seq]
	if w == nil && seq > 0 && seq < s.ForgottenAt {
		return Wait{Seq: seq, Cause: Cancelled, EndedBy: event.Position{Seq: s.ForgottenAt}}, true
	}
	if w == nil {
		return Wait{}, false
	}
	wait := *w
	if !w.HasEnded() {
		wait.DependsOn = w.where(isUnmet)
	}
	return wait, true
}

// NextDeadline returns the earliest time at which [State.Expire] has something to do, or the zero time.
func (s *State) NextDeadline() time.Time {
	if len(s.deadlines) == 0 {
		return time.Time{}
	}
	return s.deadlines[0].Deadline
}

func (s *State) beginWait(t *Task, attempt int, limit time.Duration, origin Origin) {
	w := &Wait{Seq: s.Last.Seq, TaskID: t.ID, Attempt: attempt, Deadline: s.Last.Time.Add(cmp.Or(limit, s.WaitLimit)), DependsOn: t.DependsOn}
	s.Waits[w.Seq] = w
	s.link(w)
	switch {
	case w.unmet == 0:
		s.endWait(w, Satisfied)
	case len(w.where(Outcome.blocks)) > 0:
		s.endWait(w, Blocked)
	case origin.Run > 0 && !slices.ContainsFunc(w.dependencies, (*Task).isUnderWay):
		s.endWait(w, Satisfied) // a worker's retry has had these results, which have been forgotten since
	default:
		for _, member := range s.cycleThrough(w) {
			s.endWait(member, Cycle)
		}
	}
}

// link makes a wait known to its task, its dependencies and the deadlines.
func (s *State) link(w *Wait) {
	w.task = s.task(w.TaskID)
	w.task.waits = append(w.task.waits, w)
	for _, id := range w.DependsOn {
		dependency := s.task(id)
		dependency.waiters = append(dependency.waiters, w)
		w.dependencies = append(w.dependencies, dependency)
		if isUnmet(dependency.Outcome) {
			w.unmet++
		}
	}
	heap.Push(&s.deadlines, w)
}

func (s *State) expire(now time.Time) {
	for len(s.deadlines) > 0 && s.deadlines[0].Deadline.Before(now) {
		s.endWait(s.deadlines[0], TimedOut)
	}
}

func (s *State) endWait(w *Wait, cause Cause) {
	heap.Remove(&s.deadlines, w.place)
	w.Cause = cause
	w.EndedBy = s.Last
	w.DependsOn = w.where(isUnmet)
	switch cause {
	case TimedOut:
		w.EndedBy = event.Position{Time: w.Deadline}
	case Blocked:
		w.DependsOn = w.where(Outcome.blocks)
	default:
	}
	if run := w.task.Run; run != nil && run.Seq == w.Seq {
		s.touch(w.TaskID)
		if cause == Cancelled && !run.RetryDue {
			s.endRun(w.task)
		}
	}
	w.task, w.dependencies = nil, nil
	s.change.Ended = append(s.change.Ended, *w)
}

// unended drops the waits that have ended from a list, and returns it. Ending a wait leaves the lists as they are.
func unended(waits *[]*Wait) []*Wait {
	*waits = slices.DeleteFunc(*waits, (*Wait).HasEnded)
	return *waits
}

// deadlines is a heap of waits, the earliest limit first.
type deadlines []*Wait

func (d *deadlines) Len() int           { return len(*d) }
func (d *deadlines) Less(i, j int) bool { return (*d)[i].Deadline.Before((*d)[j].Deadline) }

func (d *deadlines) Swap(i, j int) {
	all := *d
	all[i], all[j] = all[j], all[i]
	all[i].place, all[j].place = i, j
}

func (d *deadlines) Push(added any) {
	w := added.(*Wait)
	w.place = len(*d)
	*d = append(*d, w)
}

func (d *deadlines) Pop() any {
	last := len(*d) - 1
	w := (*d)[last]
	*d = slices.Delete(*d, last, last+1)
	return w
}
