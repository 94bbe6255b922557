package duration

import (
	"testing"
	"time"
)

func TestSpellings(t *testing.T) {
	for want, spellings := range map[time.Duration][]string{
		0:                {"0s", "0d"},
		time.Microsecond: {"1us", "1µs", "1μs", "1000ns", ".001ms"},
		90 * time.Minute: {"90m", "1h30m0s", "1.5h", "+90.m", " 90 Minutes ", "1 hr, 30 mins", "PT1H30M", "5400 secs"},
		8 * Day:          {"8d", "8ds", "1w1d", "1 week 1 day", "P7DT24H"},
		60 * Day:         {"2mo", "2 months"},
		365 * Day:        {"1y", "1 year"},
		Max:              {"300y", "200y 200y", "99999999999999999999999d 1s"},
	} {
		for _, spelling := range spellings {
			if got, ok := Parse(spelling); !ok || got != want {
				t.Errorf("%q: got %s, %t, want %s", spelling, got, ok, want)
			}
		}
	}
	for _, text := range []string{"", "P", "30", "1h30", "-5m", "soon", "P1M", "P1Y", "1e3s", "2026-03-01", "3 March 2026"} {
		if got, ok := Parse(text); ok {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}
