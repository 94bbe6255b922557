package event

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Moment is a date such as "2026-03-01", a time, or an age such as "30d". An age is in s, m, h, d, w, mo or y.
type Moment string

const day = 24 * time.Hour

var (
	agePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+?)s?(?: ago)?$`)
	ageUnits   = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hour": time.Hour, "d": day, "day": day, "w": 7 * day, "week": 7 * day,
		"mo": 30 * day, "month": 30 * day, "y": 365 * day, "year": 365 * day,
	}
)

// Span returns the first and the last instant that the moment stands for. They differ for a date, which is a whole day in
// UTC. An age counts back from now.
func (m Moment) Span(now time.Time) (first, last time.Time, err error) {
	text := strings.ToLower(strings.TrimSpace(string(m)))
	if age := agePattern.FindStringSubmatch(text); age != nil && ageUnits[age[2]] != 0 && !strings.HasSuffix(text, "ms") {
		const longest = 200 * 365 * day
		count, _ := strconv.ParseFloat(age[1], 64)
		first = now.Add(-time.Duration(min(count*float64(ageUnits[age[2]]), float64(longest))))
		return first, first, nil
	}
	quoted, _ := json.Marshal(string(m)) // a string always encodes
	if first, err = value(quoted).time(); err != nil {
		return first, first, fmt.Errorf(`%w, or an age such as "30d"`, err)
	}
	if first.Equal(first.Truncate(day)) && !strings.Contains(text, ":") {
		return first, first.Add(day - time.Nanosecond), nil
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
