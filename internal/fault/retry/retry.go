// Package retry holds the worker's two policies for transient failures.
package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/taskbrief/taskbrief/internal/fault"
)

// Final marks an error that retrying cannot mend.
func Final(err error) error { return backoff.Permanent(err) }

// For tries until the operation succeeds, fails finally, or has had its time.
func For(ctx context.Context, patience time.Duration, operation func() error) error {
	return backoff.Retry(operation, backoff.WithContext(policy(patience), ctx))
}

// Forever keeps a long-running operation going until it succeeds, fails finally, or ctx ends with its cause.
func Forever(ctx context.Context, logger *slog.Logger, what string, operation func() error) error {
	const settled, logEvery = 5 * time.Second, 10 * time.Second
	waits := policy(0)
	var logged time.Time
	err := backoff.RetryNotify(func() error {
		started := time.Now()
		defer func() {
			if time.Since(started) > settled {
				waits.Reset()
			}
		}()
		return operation()
	}, backoff.WithContext(waits, ctx), func(err error, _ time.Duration) {
		if time.Since(logged) > logEvery {
			logged = time.Now()
			logger.Warn("trying again to "+what, fault.Attr(err))
		}
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func policy(patience time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(5*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithMaxInterval(500*time.Millisecond),
		backoff.WithMaxElapsedTime(patience),
	)
}
