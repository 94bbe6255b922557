package semantic

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
)

// The shares of the remaining time that waiting for vectors, and then the store, may take. Keywords get the rest.
const (
	shareToWait   = 0.7
	shareForStore = 0.6
)

// ErrPending says that a search went ahead without some of the session's vectors.
var ErrPending = errors.New("some of the session's documents are still being embedded, and were searched by keywords only")

// Nearest returns the nearest passages, up to a limit. Unless among is nil, it looks only there.
// It waits for the vectors of all that the index holds, but not to the end of ctx: with [ErrPending] it returns what
// it has. It returns nothing for a text that the model cannot read.
func (s *Session) Nearest(ctx context.Context, text string, limit int, among []uint32) (Neighbourhood, error) {
	e := s.engine
	text = e.opening(text)
	waiting, cancel := withShare(ctx, shareToWait)
	defer cancel()
	s.mu.Lock()
	target := s.wanted
	s.kick()
	s.mu.Unlock()

	err := errors.Join(e.model.check(waiting), e.store.check(waiting))
	p := e.profile.Load()
	if p != nil && !p.reads(text) {
		return Neighbourhood{}, nil
	}
	if err != nil {
		return Neighbourhood{}, err
	}
	query, err := e.embedQuery(waiting, p, text)
	if err != nil || query.Dimensions() == 0 {
		return Neighbourhood{}, err
	}
	g, shortfall := s.await(waiting, target)
	if g == nil || g.profile != p {
		return Neighbourhood{}, cmp.Or(shortfall, ErrPending)
	}
	found, err := s.search(ctx, g, query, limit, among)
	return Neighbourhood{profile: p, query: query, found: found}, cmp.Or(err, shortfall)
}

// await returns the generation to search, and why it falls short of the target, if it does.
func (s *Session) await(ctx context.Context, target progress) (*generation, error) {
	for {
		s.mu.Lock()
		s.kick()
		g, reached, progressed := s.usable(), s.reached(target), s.progressed.next()
		s.mu.Unlock()
		_, modelChanged, modelFailure := s.engine.model.state()
		_, storeChanged, storeFailure := s.engine.store.state()
		switch {
		case storeFailure != nil:
			return nil, storeFailure
		case reached:
			return g, nil
		case modelFailure != nil:
			return g, modelFailure
		case ctx.Err() != nil, s.ctx.Err() != nil:
			return g, ErrPending
		}
		select {
		case <-progressed:
		case <-modelChanged:
		case <-storeChanged:
		case <-ctx.Done():
		case <-s.ctx.Done():
		}
	}
}

func (s *Session) search(ctx context.Context, g *generation, query vectors.Vector, limit int, among []uint32) ([]vectors.Neighbour, error) {
	ctx, cancel := withShare(ctx, shareForStore)
	defer cancel()
	started := time.Now()
	found, err := g.set.Nearest(ctx, query, limit, among)
	if err != nil {
		s.engine.store.tripIfSilent(ctx, err, started)
		return nil, s.storeFailed(ctx, g, err)
	}
	return found, nil
}

// Embedded reports whether a passage has a vector.
func (s *Session) Embedded(id uint32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current != nil && s.current.embedded.Contains(id)
}

func withShare(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, bounded := ctx.Deadline()
	if !bounded {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(float64(time.Until(deadline))*share))
}
