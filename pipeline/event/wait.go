package event

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/duration"
)

// The codes of the warnings that say why a task stopped waiting before its dependencies had ended.
const (
	WarningWaitTimeout     = "wait_timeout"
	WarningDependencyCycle = "dependency_cycle"
	WarningWaitCancelled   = "wait_cancelled"
)

// StatusSkipped is the status of a task that was not run, because of how its wait ended.
const StatusSkipped = "skipped"

const (
	waitKey = "wait_for_dependencies"
	// longestWait keeps every deadline within what a time can hold.
	longestWait = 3650 * duration.Day
)

// Wait says whether a task waits for its dependencies. On the wire it is true, or a time limit such as "30m".
type Wait struct {
	// Enabled makes the task wait. A Limit does too.
	Enabled bool
	// Limit counts from when the task was stored. Default: the worker's.
	Limit time.Duration
}

// Waits reports whether the task is held back until its dependencies have ended.
func (t Task) Waits() bool { return t.WaitForDependencies != Wait{} && len(t.DependsOn) > 0 }

// IsFinal reports whether the result ends its task: it is a success, or a failure that will not be tried again.
func (r Result) IsFinal() bool { return r.Final == nil || *r.Final || !r.Failed() }

// MarshalJSON writes the limit if there is one, and otherwise true or false.
func (w Wait) MarshalJSON() ([]byte, error) {
	if w.Limit != 0 {
		return json.Marshal(w.Limit.String())
	}
	return json.Marshal(w.Enabled)
}

// UnmarshalJSON reads what [DecodeTask] takes for the field.
func (w *Wait) UnmarshalJSON(data []byte) (err error) {
	*w = Wait{}
	if !value(data).isAbsent() {
		*w, err = value(data).wait()
	}
	return err
}

// wait reads a boolean before a number of seconds, so 1 is true, as it is in stored events.
func (v value) wait() (Wait, error) {
	if enabled, err := v.boolean(); err == nil {
		return Wait{Enabled: enabled}, nil
	}
	text := strings.ToLower(strings.TrimSpace(v.literal()))
	if _, err := strconv.ParseFloat(strings.TrimPrefix(text, "pt"), 64); err == nil {
		text += "s"
	}
	limit, _ := duration.Parse(text)
	if limit == 0 || limit > longestWait {
		return Wait{}, v.instead(`true, or a time limit such as "30m", of ten years at most`)
	}
	return Wait{Enabled: true, Limit: limit}, nil
}
