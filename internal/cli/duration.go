package cli

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/text/duration"
)

// durationFlag takes every length of time that an event may hold.
type durationFlag time.Duration

// Duration returns a flag that sets target, and starts it at value.
func Duration(target *time.Duration, value time.Duration) pflag.Value {
	*target = value
	return (*durationFlag)(target)
}

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	switch value := time.Duration(*d); {
	case value == 0:
		return "0"
	case value < time.Millisecond:
		return value.String()
	default:
		return model.Duration(value).String()
	}
}

// capitalM is a month to many people, but the grammar has minutes. As a --session-ttl, that mistake would cost sessions.
var capitalM = regexp.MustCompile(`^[\d. +]+M\b`)

// Set refuses a number without a unit for the same reason, unless it is 0.
func (d *durationFlag) Set(text string) error {
	text = strings.TrimSpace(text)
	if zero, err := time.ParseDuration(text); err == nil && zero == 0 {
		*d = 0
		return nil
	}
	value, ok := duration.Parse(text)
	if !ok || value == duration.Max || capitalM.MatchString(text) {
		return errors.New("write a duration such as 500ms, 90s, 30m, 12h, 30d or 6mo")
	}
	*d = durationFlag(value)
	return nil
}
