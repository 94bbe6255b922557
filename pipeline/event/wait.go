package event

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"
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
	longestWait = 3650 * day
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
	if *w = (Wait{}); !value(data).isAbsent() {
		*w, err = value(data).wait()
	}
	return err
}

func (v value) wait() (Wait, error) {
	if enabled, err := v.boolean(); err == nil {
		return Wait{Enabled: enabled}, nil
	}
	limit, ok := parseSpan(v.literal())
	if !ok {
		return Wait{}, v.instead(`true, or a time limit such as "30m", of ten years at most`)
	}
	return Wait{Enabled: true, Limit: limit}, nil
}

var (
	spanPart = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+)\s*([a-zµ]*)[\s,]*`)
	// isoSpan leaves out years and months, which have no fixed length.
	isoSpan   = regexp.MustCompile(`^p((?:[\d.]+[wd])*)(?:t(.+))?$`)
	spanUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "µs": time.Microsecond, "us": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
)

// parseSpan reads a length of time above zero: "1h30m", "2 days", "PT30M", or a number of seconds.
func parseSpan(text string) (span time.Duration, ok bool) {
	text = isoSpan.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1$2")
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	for text != "" {
		part := spanPart.FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		count, _ := strconv.ParseFloat(part[1], 64) // too many digits give infinity, which is too long
		unit := spanUnits[part[2]]
		if len(part[2]) > len("ms") {
			unit = cmp.Or(unit, spanUnits[strings.TrimSuffix(part[2], "s")])
		}
		if unit == 0 || count*float64(unit) > float64(longestWait-span) {
			return 0, false
		}
		span, text = span+time.Duration(count*float64(unit)), text[len(part[0]):]
	}
	return span, span > 0
}
