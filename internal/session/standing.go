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
}

// Standing returns that of the task at a sequence, or with 0, of a task that has not been published.
func (s *State) Standing(seq uint64, task event.Task) Standing {
	if !task.Waits() {
		return Standing{}
	}
	standing := Standing{Upstream: s.upstream(task.DependsOn)}
	if w := s.Waits[seq]; w != nil && w.HasEnded() {
		standing.Cause = w.Cause
		standing.Ended = w.EndedBy.Time
		standing.Dependencies = w.DependsOn
		if w.TaskID == "" { // its session has been erased
			standing.Dependencies = task.DependsOn
		}
	}
	return standing
}
