package waiting

import (
	"bytes"
	"cmp"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// step is what a graph needs of an input: the input without its text.
type step struct {
	at    journal.Position
	input event.Input
}

// stepOf returns false for a document, and for an invalid input. A task that waits is given its limit.
func (r *Room) stepOf(record journal.Record) (step, bool) { return r.reduce(record, r.parse(record)) }

func (r *Room) reduce(record journal.Record, input event.Input) (step, bool) {
	switch input := input.(type) {
	case event.Task:
		task := event.Task{ID: input.ID, Attempt: input.Attempt, DependsOn: input.DependsOn}
		if Holds(record, input) {
			task.WaitForDependencies.Limit = cmp.Or(input.WaitForDependencies.Limit, r.Limit)
		}
		return step{record.Position, task}, true
	case event.Result:
		result := event.Result{TaskID: input.TaskID, Attempt: input.Attempt, Status: input.Status, Final: input.Final}
		if input.Failed() {
			result.Error = "failed"
		}
		return step{record.Position, result}, true
	case event.Forget:
		return step{record.Position, event.Forget{ID: input.ID, Kind: input.Kind, All: input.All, Erase: input.Erase}}, true
	}
	return step{}, false
}

func (r *Room) parse(record journal.Record) event.Input {
	if kind, _ := r.Journal.Namespace.Split(record.Subject); kind == subject.Knowledge {
		return nil
	}
	input, _ := inbound.Parse(r.Journal.Namespace, record)
	return input
}

// waitingTask returns the step's task, if it has one that asks to wait.
func (s step) waitingTask() (event.Task, bool) {
	task, isTask := s.input.(event.Task)
	return task, isTask && task.Waits()
}

// Holds reports whether an input is a task that gets its answer from a [Room].
func Holds(record journal.Record, input event.Input) bool {
	task, isTask := input.(event.Task)
	return isTask && task.Waits() && mayWait(record.Data)
}

// mayWait spares nearly every task that does not wait from being decoded once more. A zero byte means UTF-16.
func mayWait(body []byte) bool {
	for _, sign := range []string{"ait", "AIT", `\u00`, "\x00"} {
		if bytes.Contains(body, []byte(sign)) {
			return true
		}
	}
	return false
}

// deadlineOf returns when the wait of a step's task ends at the latest.
func deadlineOf(at journal.Position, task event.Task) time.Time {
	return at.Time.Add(task.WaitForDependencies.Limit)
}
