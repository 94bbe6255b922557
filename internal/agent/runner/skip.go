package runner

import (
	"cmp"
	"context"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const maxReasonBytes = 1000

// reasonToSkip says why a task that waited must not run, or is empty if it may.
func (j *Job) reasonToSkip() string {
	if len(j.Brief.Blocked) > 0 {
		return "it depends on " + clip.Head(strings.Join(j.Brief.Blocked, " and "), maxReasonBytes) + ", which did not succeed"
	}
	return cmp.Or(j.warning(event.WarningWaitTimeout), j.warning(event.WarningDependencyCycle))
}

// warning returns the message of one of the brief's warnings, or "".
func (j *Job) warning(code string) string {
	for _, warning := range j.Brief.Warnings {
		if warning.Code == code {
			return cmp.Or(warning.Message, code)
		}
	}
	return ""
}

// skip stores a final failure without running the task, which in turn ends the waits of the tasks that depend on it.
func (j *Job) skip(ctx context.Context, reason string) error {
	j.Logger.Warn("task skipped", "reason", reason)
	result := event.Result{TaskID: j.ID, Attempt: j.Attempt, Status: event.StatusSkipped, Error: "Not run: " + reason}
	return j.insist(ctx, "store the result", func() error { return j.Publish(ctx, "result", result) })
}
