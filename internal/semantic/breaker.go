package semantic

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

const (
	firstPause = 250 * time.Millisecond
	maxPause   = 15 * time.Second
	// maxThrottle bounds how long a provider's request for a pause is honoured.
	maxThrottle  = 10 * time.Minute
	probeTimeout = 30 * time.Second
	logEvery     = 30 * time.Second
	// steadyAfter is how long a service must have worked for its earlier failures to be forgotten.
	steadyAfter = time.Minute
)

var errSilent = errors.New("no answer")

// breaker keeps tasks away from a service that is failing. Only its own probe, in the background, finds out when
// the service is back, so no task pays for the attempt. After a quota's pause, the work itself goes on.
type breaker struct {
	engine *Engine
	name   string
	probe  func(context.Context) error
	// pauses, recovered and proven belong to the goroutine that probes.
	pauses    *backoff.ExponentialBackOff
	recovered time.Time
	// proven says that a probe has passed. served says that work has got through since the last pause for a quota.
	proven bool
	served atomic.Bool

	mu sync.Mutex
	// working and failure are both unset until the first probe has ended.
	working  bool
	failure  error
	probing  bool
	changed  signal
	loggedAt time.Time
}

func (e *Engine) newBreaker(name string, probe func(context.Context) error) *breaker {
	b := &breaker{engine: e, name: name, probe: probe, probing: true}
	b.pauses = backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstPause), backoff.WithMultiplier(2),
		backoff.WithMaxInterval(maxPause), backoff.WithMaxElapsedTime(0))
	e.spawn(func() { b.probeUntilWorking(nil) })
	return b
}

// check returns the service's failure at once. It waits only for the first probe.
func (b *breaker) check(ctx context.Context) error {
	started := time.Now()
	for {
		working, changed, failure := b.state()
		if working || failure != nil {
			return failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			b.tripIfSilent(ctx, ctx.Err(), started)
			return ctx.Err()
		}
	}
}

// await returns once the service works.
func (b *breaker) await(ctx context.Context) error {
	for {
		working, changed, _ := b.state()
		if working {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *breaker) state() (working bool, changed <-chan struct{}, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.working, b.changed.next(), b.failure
}

// tripIfSilent takes a caller's time-out as an outage, unless the caller had hardly any time.
func (b *breaker) tripIfSilent(ctx context.Context, err error, started time.Time) {
	if waited := time.Since(started); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) && waited >= outageAfter {
		_ = b.trip(fmt.Errorf("%w in %s", errSilent, waited.Round(time.Millisecond)))
	}
}

// trip notes a failure, and returns it as tasks will see it.
func (b *breaker) trip(cause error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure == nil || time.Since(b.loggedAt) > logEvery {
		b.loggedAt = time.Now()
		b.engine.config.Logger.Warn(b.name+" is failing; briefs use keywords alone until it answers", "error", cause)
	}
	// Every session sees the failure, and the cause may quote one session's text.
	b.working, b.failure = false, errors.New(b.name+" is failing; the worker's log says why")
	b.changed.fire()
	if !b.probing {
		b.probing = true
		b.engine.spawn(func() { b.probeUntilWorking(cause) })
	}
	return b.failure
}

func (b *breaker) probeUntilWorking(cause error) {
	ctx := b.engine.ctx
	if time.Since(b.recovered) > steadyAfter || isOverQuota(cause) && b.served.Swap(false) {
		b.pauses.Reset()
	}
	for {
		// A silent service may only be busy with the backlog, which a pause would hold up.
		if cause != nil && !errors.Is(cause, errSilent) {
			throttled, _ := errors.AsType[embed.Throttled](cause)
			select {
			case <-time.After(max(b.pauses.NextBackOff(), min(throttled.Wait, maxThrottle))):
			case <-ctx.Done():
			}
		}
		if b.proven && isOverQuota(cause) && ctx.Err() == nil {
			break // a probe would spend the quota that the work waits for
		}
		attempt, cancel := context.WithTimeout(ctx, probeTimeout)
		cause = b.probe(attempt)
		cancel()
		if ctx.Err() != nil {
			return
		}
		b.proven = cause == nil
		if b.proven {
			break
		}
		_ = b.trip(cause)
	}
	b.recovered = time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure != nil && cause == nil {
		b.engine.config.Logger.Info(b.name + " answers again")
	}
	b.working, b.failure, b.probing = true, nil, false
	b.changed.fire()
}

// signal wakes all who wait for a change. Its owner's lock guards it.
type signal struct{ channel chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) fire() {
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}
