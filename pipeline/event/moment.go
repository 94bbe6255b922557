package event

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/duration"
)

// Moment is a date such as "2026-03-01", a time, or an age such as "30d" or "2 weeks ago".
type Moment string

// Span returns the first and the last instant that the moment stands for. They differ for a date, which is a whole day in
// UTC. An age counts back from now.
func (m Moment) Span(now time.Time) (first, last time.Time, err error) {
	text := strings.ToLower(strings.TrimSpace(string(m)))
	if age, ok := duration.Parse(strings.TrimSuffix(text, " ago")); ok {
		const longest = 200 * 365 * duration.Day
		first = now.Add(-min(age, longest))
		return first, first, nil
	}
	if first, err = quote(string(m)).time(); err != nil {
		return first, first, fmt.Errorf(`%w, or an age such as "30d"`, err)
	}
	if first.Equal(first.Truncate(duration.Day)) && !strings.Contains(text, ":") {
		return first, first.Add(duration.Day - time.Nanosecond), nil
	}
	return first, first, nil
}

func (v value) moment() (Moment, error) {
	text, err := v.word()
	if err == nil {
		_, _, err = Moment(text).Span(time.Time{})
	}
	if err != nil {
		return "", err
	}
	return Moment(text), nil
}
