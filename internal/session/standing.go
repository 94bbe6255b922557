package session

import (
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Standing is what a task's brief needs to know of the session's other tasks.
type Standing struct {
	// Cause is set for a task whose wait has ended, and Ended is when. Dependencies is then that of its [Wait].
	Cause        Cause
	Ended        time.Time
	Dependencies []string
	// Upstream lists finished tasks that the dependencies of a task that asks to wait depend on, nearest first.
	Upstream []string
	// Reopened lists the dependencies that have a result, and are to run again.
	Reopened []string
	// Interrupted is the newest claim on this attempt whose lease ended, if there is one.
	Interrupted Claim
	// HasRelations says that [State.Relation] may have something to say of another task. Relation is then the caller's
	// way to ask it, for as long as the brief takes.
	HasRelations bool
	Relation     func(id string) Relation
}

// Relation is how another task stands to the one that is being briefed.
type Relation struct {
	// Dependent says that it depends on that one, directly or not.
	Dependent bool
	// Agent holds it.
	Agent string
}

// Standing returns that of the task at a sequence, or with 0, of a task that has not been published.
func (s *State) Standing(seq uint64, task event.Task) Standing {
	standing := Standing{HasRelations: s.running > 0}
	if t := s.Tasks[task.ID]; t != nil {
		standing.HasRelations = standing.HasRelations || t.namedBy > 0
		if t.Run != nil && t.Run.Seq == seq {
			standing.Interrupted, _ = s.Claim(t.Run.LastInterrupted)
		}
	}
	for _, id := range task.DependsOn {
		if t := s.Tasks[id]; id != task.ID && t != nil && t.isReopened() {
			standing.Reopened = append(standing.Reopened, id)
		}
	}
	if !task.Waits() {
		return standing
	}
	standing.Upstream = s.upstream(task.DependsOn)
	if w, _ := s.Wait(seq); w.HasEnded() {
		standing.Cause = w.Cause
		standing.Ended = w.EndedBy.Time
		standing.Dependencies = w.DependsOn
		if w.TaskID == "" { // it has been erased, or its session forgotten
			standing.Dependencies = task.DependsOn
		}
	}
	return standing
}

func (t *Task) isReopened() bool {
	return t.ResultSeq > 0 && t.Run != nil && (t.Outcome == Open || t.Outcome == Retrying)
}

// Relation returns how another task stands to one.
func (s *State) Relation(id, to string) Relation {
	other := s.Tasks[id]
	if other == nil {
		return Relation{}
	}
	var relation Relation
	if other.Run != nil && other.Run.Holder > 0 {
		relation.Agent = s.Claims[other.Run.Holder].Agent
	}
	if t := s.Tasks[to]; t != nil && t.namedBy > 0 {
		relation.Dependent = s.dependsOn(other, to)
	}
	return relation
}

// dependsOn looks through the nearest of a task's ancestors only, so that a brief costs the same in a graph of any size.
func (s *State) dependsOn(t *Task, id string) bool {
	const maxAncestors = 1000
	seen := map[string]bool{}
	for queue := []*Task{t}; len(queue) > 0; queue = queue[1:] {
		for _, above := range queue[0].DependsOn {
			if above == id {
				return true
			}
			if !seen[above] && len(seen) < maxAncestors {
				seen[above] = true
				queue = append(queue, s.Tasks[above])
			}
		}
	}
	return false
}
