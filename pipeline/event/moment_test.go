package event

import (
	"testing"
	"time"
)

func TestMoments(t *testing.T) {
	now := time.Date(2026, 7, 31, 12, 0, 0, 0, time.UTC)
	for moment, want := range map[Moment]string{
		"30d": "07-01 12:00 07-01 12:00", "2 Weeks ago": "07-17 12:00 07-17 12:00", "1.5h": "07-31 10:30 07-31 10:30", "60s": "07-31 11:59 07-31 11:59",
		"2026-03-01": "03-01 00:00 03-01 23:59", "2026-03-01T00:00:00Z": "03-01 00:00 03-01 00:00", "30": "", "1h30m": "07-31 10:30 07-31 10:30", "-3d": "", "soon": "",
	} {
		got := ""
		if first, last, err := moment.Span(now); err == nil {
			got = first.Format("01-02 15:04 ") + last.Format("01-02 15:04")
		}
		if got != want {
			t.Errorf("%s is %q, want %q", moment, got, want)
		}
	}
}
