package runner

import (
	"fmt"
	"testing"
	"time"
)

func TestPausesGrowAndAreBounded(t *testing.T) {
	p := pause{shortest: 5 * time.Second}
	now := time.Unix(1e9, 0)
	var lengths []time.Duration
	meet := func(task uint64, ends time.Time) bool {
		until, ok := p.begin(task, ends, now)
		if ok {
			lengths = append(lengths, until.Sub(now))
			now = until
		}
		return ok
	}
	p.begin(2, time.Time{}, now) // at the same time, so it adds nothing
	for meet(1, time.Time{}) {
	}
	p.passed(2, now)
	meet(3, now.Add(-time.Hour))
	meet(3, now.Add(time.Second))
	meet(3, now.Add(5*time.Hour))
	meet(3, now.AddDate(1000, 0, 0))
	const want = "[5s 20s 1m20s 5m20s 21m20s 1h0m0s 1h0m0s 1h0m0s 1h0m0s 5s 20s 5h0m0s 24h0m0s]"
	if got := fmt.Sprint(lengths); got != want {
		t.Errorf("the pauses are %s, want %s", got, want)
	}
}
