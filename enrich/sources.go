package enrich

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/stack"
)

// shareForScope is the share of the remaining time that a call to a scope may take. The rest lets a brief use what did arrive.
const shareForScope = 0.8

// source is a session that is being searched: the task's own, or a scope.
type source struct {
	// scope is empty for the task's own session.
	scope string
	// searcher is nil until a scope is first read.
	searcher search.Searcher
	sessions Sessions
	// err is the first error from a scope, which is then left alone.
	err    error
	logger *slog.Logger
}

// open waits for a session, and returns it followed by its scopes.
func (e *Enricher) open(ctx context.Context, sessions Sessions, session string, scopes []string) ([]*source, error) {
	own, err := sessions(ctx, session)
	if err != nil {
		return nil, err
	}
	sources := []*source{{searcher: own}}
	for _, scope := range scopes {
		sources = append(sources, &source{scope: scope, sessions: sessions, logger: e.logger})
	}
	return sources, nil
}

// readAll makes one call against every source at once, and returns the answers in their order. It fails only if the
// session itself does. A scope that fails has no answer, and keeps its error for [notes.reportScopes].
func readAll[T any](ctx context.Context, sources []*source, call func(context.Context, *source) (T, error)) (answers []T, err error) {
	answers = make([]T, len(sources))
	var scopes sync.WaitGroup
	defer scopes.Wait() // also after a panic
	for i, scope := range sources[1:] {
		scopes.Go(func() {
			if scope.searcher == nil {
				scope.searcher, _ = read(ctx, scope, func(ctx context.Context) (search.Searcher, error) { return scope.sessions(ctx, scope.scope) })
			}
			if answer, err := read(ctx, scope, func(ctx context.Context) (T, error) { return call(ctx, scope) }); err == nil {
				answers[i+1] = answer
			}
		})
	}
	answers[0], err = call(ctx, sources[0])
	return answers, err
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
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*shareForScope))
	defer cancel()
	value, err := await(ctx, from.logger, func() (T, error) { return call(ctx) })
	if err != nil && !errors.Is(err, search.ErrNotFound) {
		from.err = err
	}
	return value, err
}

// reportScopes degrades the outcome for each scope that failed.
func (n *notes) reportScopes(sources []*source) {
	for _, s := range sources {
		if s.err != nil && !slices.Contains(n.failedScopes, s.scope) {
			n.failedScopes = append(n.failedScopes, s.scope)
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
		stack.Grow()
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
