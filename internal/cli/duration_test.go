package cli

import (
	"testing"
	"time"
)

func TestDurationsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "1.5s": 1500 * time.Millisecond, "1h30m": 90 * time.Minute,
		" 30d ": 30 * 24 * time.Hour, "1w1d": 8 * 24 * time.Hour, "1ns": 1, "2 days": 48 * time.Hour, "PT30M": 30 * time.Minute, "1y": 365 * 24 * time.Hour,
	} {
		var got, again durationFlag
		if err := got.Set(text); err != nil || time.Duration(got) != want || again.Set(got.String()) != nil || again != got {
			t.Errorf("%q: got %s and %v, want %s", text, &got, err, want)
		}
	}
	for _, text := range []string{"", "30", "-1h", "soon", "9999999d", "6M"} {
		if new(durationFlag).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
