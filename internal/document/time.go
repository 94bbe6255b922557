package document

import (
	"cmp"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// WithLocalTime dates a note or a result that has no time, so that briefs show its writer's day. In UTC, the stream's time does that.
func WithLocalTime(input event.Input) event.Input {
	now := time.Now()
	if _, offset := now.Zone(); offset == 0 {
		return input
	}
	switch typed := input.(type) {
	case event.Knowledge:
		typed.Time = cmp.Or(typed.Time, now)
		return typed
	case event.Result:
		typed.Time = cmp.Or(typed.Time, now)
		return typed
	}
	return input
}
