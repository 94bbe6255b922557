package enrich

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault"
)

// The shares of the remaining time that a step may take. What they leave lets a brief use what did arrive.
const (
	shareToOpen   = 0.9
	shareForScope = 0.8
)

// source is a session that is being searched: the task's own, or a scope.
type source struct {
	// scope is empty for the task's own session.
	scope    string
	searcher search.Searcher
	// err is the first error from a scope, which is then left alone.
	err    error
	logger *slog.Logger
}

func scopeSources(scopes []string, logger *slog.Logger) []*source {
	sources := make([]*source, len(scopes))
	for i, scope := range scopes {
		sources[i] = &source{scope: scope, logger: logger}
	}
	return sources
}

// open waits for a session, but not to the end of ctx: a searcher that is behind can still give dependencies.
func open(ctx context.Context, sessions Sessions, id string) (search.Searcher, error) {
	ctx, cancel := withShare(ctx, shareToOpen)
	defer cancel()
	searcher, err := sessions(ctx, id)
	if searcher == nil && err == nil {
		err = errors.New("the session has no searcher")
	}
	return searcher, err
}

// read runs one call against a source. A scope's call is kept apart, so that when it hangs or panics there is
// still time for the other sources.
func read[T any](ctx context.Context, from *source, call func(context.Context) (T, error)) (T, error) {
	if from.scope == "" {
		return call(ctx)
	}
	if from.err != nil {
		var none T
		return none, from.err
	}
	ctx, cancel := withShare(ctx, shareForScope)
	defer cancel()
	value, err := await(ctx, from.logger, func() (T, error) { return call(ctx) })
	if err != nil && !errors.Is(err, search.ErrNotFound) {
		from.err = err
	}
	return value, err
}

// openScope gives a scope its searcher, unless it has one.
func (s *source) openScope(ctx context.Context, sessions Sessions) (err error) {
	if s.searcher == nil {
		s.searcher, err = read(ctx, s, func(ctx context.Context) (search.Searcher, error) { return open(ctx, sessions, s.scope) })
	}
	return err
}

// reportScopes degrades the outcome for each scope that failed.
func (n *notes) reportScopes(sources []*source) {
	for _, s := range sources {
		if s.err != nil {
			n.degrade(fmt.Sprintf("searching the scope %q", s.scope), s.err)
		}
	}
}

// await runs work on a goroutine of its own, and returns when ctx ends even if work does not. A panic becomes an error.
func await[T any](ctx context.Context, logger *slog.Logger, work func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var result outcome
		result.err = fault.Catch(func() (err error) {
			result.value, err = work()
			return err
		})
		if fault.IsPanic(result.err) {
			logger.Error("a search panicked", fault.Attr(result.err))
		}
		done <- result
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// withShare bounds ctx, which has a deadline, to a share of the time that it has left.
func withShare(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*share))
}

// isHidden reports a scope's document that the session has its own version of.
func isHidden(ctx context.Context, own search.Searcher, c candidate) (bool, error) {
	if c.from.scope == "" {
		return false, nil
	}
	_, err := own.Get(ctx, c.Key)
	if errors.Is(err, search.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
