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
		var got, again time.Duration
		flag := Duration(&got, 0)
		if err := flag.Set(text); err != nil || got != want || Duration(&again, 0).Set(flag.String()) != nil || again != got {
			t.Errorf("%q: got %s and %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "30", "-1h", "soon", "9999999d", "6M"} {
		if Duration(new(time.Duration), 0).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "512MiB": 512 << 20, "512Mi": 512 << 20, "20 gb": 20e9, "1.5GiB": 3 << 29, "4096": 4096} {
		var got int64
		if err := Size(&got, 0).Set(text); err != nil || got != want {
			t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1GB", "lots", "10EiB"} {
		if Size(new(int64), 0).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
