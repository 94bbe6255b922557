package runner

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// Pauses that follow one another last at least backoffFactor times as long each, up to longestBackoff.
	backoffFactor  = 4
	longestBackoff = time.Hour
	// longestPause bounds the harm of a wrong report. A limit that lasts longer is reported again.
	longestPause = 24 * time.Hour
	// maxLimits is how often one task may meet a limit on this agent, since the task may be the cause.
	maxLimits = 10
	// maxCounted bounds the counts of tasks that have since ended on other agents.
	maxCounted = 10_000
)

var errTooManyLimits = fmt.Errorf("the task met a usage limit %d times", maxLimits)

// pause keeps an agent from claiming while a usage limit lasts. It is safe for concurrent use.
type pause struct {
	shortest time.Duration

	mu    sync.Mutex
	until time.Time
	// backoff is the least length of the latest pause, or 0 once a task has run without a limit.
	backoff time.Duration
	// limits counts those that each task has met, by its sequence.
	limits map[uint64]int
}

// begin pauses for a limit that a task has met, whose end may be zero. It refuses a task that has met too many.
func (p *pause) begin(task uint64, ends, now time.Time) (until time.Time, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limits == nil || len(p.limits) > maxCounted {
		p.limits = map[uint64]int{}
	}
	p.limits[task]++
	if p.limits[task] >= maxLimits {
		return time.Time{}, false
	}
	if !now.Before(p.until) { // tasks that run side by side meet the same limit
		p.backoff = min(max(p.backoff*backoffFactor, p.shortest), longestBackoff)
		p.until = now.Add(p.backoff)
	}
	if ends.After(p.until) {
		p.until = now.Add(min(ends.Sub(now), longestPause))
	}
	p.until = p.until.Round(0) // the wall clock also counts a suspended machine
	return p.until, true
}

// passed notes a run that met no limit.
func (p *pause) passed(task uint64, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.limits, task)
	if !now.Before(p.until) {
		p.backoff = 0
	}
}

func (p *pause) left() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.until)
}

// await returns when the pause or ctx has ended.
func (p *pause) await(ctx context.Context) {
	for p.left() > 0 && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(min(p.left(), time.Minute)):
		}
	}
}
