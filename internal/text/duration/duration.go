// Package duration reads a length of time, for flags, waits and ages alike. Stored events hold these spellings, so each
// must keep its meaning.
package duration

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// Day is 24 hours.
	Day = 24 * time.Hour
	// Max is what [Parse] returns for any length that a [time.Duration] cannot hold.
	Max = time.Duration(math.MaxInt64)
)

var (
	partPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([a-zµμ]*)[\s,]*`)
	// isoPattern leaves out ISO 8601's years and months, whose M would be read as minutes.
	isoPattern = regexp.MustCompile(`^p((?:[\d.]+[wd])*)(?:t(.+))?$`)

	units = map[string]time.Duration{
		"ns": time.Nanosecond, "µs": time.Microsecond, "μs": time.Microsecond, "us": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": Day, "day": Day, "w": 7 * Day, "week": 7 * Day,
		"mo": 30 * Day, "month": 30 * Day, "y": 365 * Day, "year": 365 * Day,
	}
)

// Parse reads numbers that each have a unit, in any case: "1h30m", "2 days" or "PT30M".
func Parse(text string) (total time.Duration, ok bool) {
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "+")
	text = isoPattern.ReplaceAllString(text, "$1$2")
	if text == "" {
		return 0, false
	}
	for text != "" {
		part := partPattern.FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		unit := cmp.Or(units[part[2]], units[strings.TrimSuffix(part[2], "s")])
		if unit == 0 {
			return 0, false
		}
		count, _ := strconv.ParseFloat(part[1], 64) // too many digits give infinity
		if length := count * float64(unit); length < float64(Max-total) {
			total += time.Duration(length)
		} else {
			total = Max
		}
		text = text[len(part[0]):]
	}
	return total, true
}
