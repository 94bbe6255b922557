package pipeline

import (
	"context"
	"fmt"
	"strings"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

// serveReleased turns a task whose wait has ended into its task.ready. An error asks for another try.
func (a *answerer) serveReleased(ctx context.Context, released waiting.Release) error {
	ctx, span := startSpan(ctx, released.Delivery, subject.Created)
	defer span.End()
	task := readyTask{Task: released.Task, waited: waitedOf(released), cause: released.Cause, since: released.Ended}
	task.AsOf = released.Ended // what expired while it waited no longer holds
	return a.guard(ctx, span, released.Delivery, task, func() error {
		if released.Refusal != nil {
			return released.Refusal
		}
		return a.briefAndPublish(ctx, released.Delivery, task, released.Sees)
	})
}

func waitedOf(released waiting.Release) enrich.Waited {
	waited := enrich.Waited{Upstream: released.Upstream}
	warn := func(code, format string) {
		waited.Warning = &event.Warning{Code: code, Message: fmt.Sprintf(format, someOf(released.Dependencies))}
	}
	switch released.Cause {
	case waiting.Blocked:
		waited.Blocked = released.Dependencies
	case waiting.TimedOut:
		warn(event.WarningWaitTimeout, "the time limit passed while the task waited for %s")
	case waiting.Cycle:
		warn(event.WarningDependencyCycle, "the task waits for itself, by way of %s: take a dependency out of the cycle")
	case waiting.Cancelled:
		warn(event.WarningWaitCancelled, "the task was given a result, or forgotten, while it waited for %s")
	default:
	}
	return waited
}

// someOf names the first few of some dependencies.
func someOf(ids []string) string {
	const named = 5
	var quoted []string
	for _, id := range ids[:min(len(ids), named)] {
		quoted = append(quoted, fmt.Sprintf("%q", id))
	}
	if len(ids) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(ids)-named)
	}
	return strings.Join(quoted, ", ")
}
