package document

import (
	"cmp"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// DefinitionOf returns the event that stores a task's definition, as of a time, without asking for a brief.
func DefinitionOf(task event.Task, at time.Time) event.Knowledge {
	return event.Knowledge{
		Kind: event.KindTask, Source: event.SourceImport, ID: task.ID, SessionID: task.SessionID,
		Title: task.Subject, Content: task.Description, Tags: task.Tags, Time: at,
	}
}

// Defined returns the task that such an event defines, and its time. It returns any other input as it is.
func Defined(input event.Input, stored time.Time) (_ event.Input, at time.Time) {
	k, isKnowledge := input.(event.Knowledge)
	if !isKnowledge || k.Kind != event.KindTask {
		return input, stored
	}
	task := event.Task{ID: k.ID, SessionID: k.SessionID, Subject: k.Title, Description: k.Content, Tags: k.Tags}
	return task, cmp.Or(k.Time, stored)
}
