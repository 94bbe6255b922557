package cli

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/text/duration"
)

// parsedFlag is a flag of a type that pflag lacks.
type parsedFlag[T any] struct {
	target   *T
	typeName string
	parse    func(string) (T, error)
	format   func(T) string
}

func (f parsedFlag[T]) Type() string   { return f.typeName }
func (f parsedFlag[T]) String() string { return f.format(*f.target) }

func (f parsedFlag[T]) Set(text string) (err error) {
	*f.target, err = f.parse(strings.TrimSpace(text))
	return err
}

// Duration returns a flag that sets target, and starts it at value. It takes every length of time that an event may hold.
func Duration(target *time.Duration, value time.Duration) pflag.Value {
	*target = value
	return parsedFlag[time.Duration]{target, "duration", parseDuration, formatDuration}
}

// capitalM is a month to many people, but the grammar has minutes. As a --session-ttl, that mistake would cost sessions.
var capitalM = regexp.MustCompile(`^[\d. +]+M\b`)

// parseDuration refuses a number without a unit for the same reason, unless it is 0.
func parseDuration(text string) (time.Duration, error) {
	if zero, err := time.ParseDuration(text); err == nil && zero == 0 {
		return 0, nil
	}
	value, ok := duration.Parse(text)
	if !ok || value == duration.Max || capitalM.MatchString(text) {
		return 0, errors.New("write a duration such as 500ms, 90s, 30m, 12h, 30d or 6mo")
	}
	return value, nil
}

func formatDuration(value time.Duration) string {
	switch {
	case value == 0:
		return "0"
	case value < time.Millisecond:
		return value.String()
	default:
		return model.Duration(value).String()
	}
}

// Size returns a flag in bytes that sets target, and starts it at value.
func Size(target *int64, value int64) pflag.Value {
	*target = value
	return parsedFlag[int64]{target, "size", parseSize, formatSize}
}

func parseSize(text string) (int64, error) {
	value, err := humanize.ParseBytes(text)
	if err != nil || value > math.MaxInt64 {
		return 0, errors.New("write a size such as 512MiB or 20GB")
	}
	return int64(value), nil
}

func formatSize(bytes int64) string {
	if bytes == 0 {
		return "0"
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(bytes)))
}
