package sessions

import (
	"context"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

var errStalled = errors.New("the session's index makes no progress")

// ReadState calls read with a session's state, once that has every event up to at. The state must not be kept.
func (s *Sessions) ReadState(ctx context.Context, id string, at journal.Position, read func(*session.State)) error {
	if err := s.Reach(ctx, at); err != nil {
		return err
	}
	for {
		a, _, err := s.awaitState(ctx, id, at.Seq, false)
		if err != nil || a.readState(at.Seq, read) {
			return err
		}
	}
}

// ReadStateNow is [Sessions.ReadState] for all that the stream holds by now.
func (s *Sessions) ReadStateNow(ctx context.Context, id string, read func(*session.State)) error {
	current, err := s.Current(ctx, id)
	if err != nil {
		return err
	}
	return s.ReadState(ctx, id, current, read)
}

// readState reports false if the state has been unloaded since it was waited for.
func (a *actor) readState(seq uint64, read func(*session.State)) bool {
	a.stateMu.Lock()
	defer a.stateMu.Unlock()
	a.mu.Lock()
	isLevel := a.loaded && a.applied >= min(seq, a.newest())
	a.mu.Unlock()
	if isLevel {
		read(a.state)
	}
	return isLevel
}

// awaitState returns once an actor's state has every event up to a sequence, and every erasure that is known. It also
// returns the sequence that an index must have reached to hold those events.
func (s *Sessions) awaitState(ctx context.Context, id string, seq uint64, forIndex bool) (a *actor, needed uint64, err error) {
	for err == nil {
		s.mu.Lock()
		if a == nil {
			seq = max(seq, s.actorOf(id).erasedAt)
		}
		a = s.actorOf(id)
		a.indexing = a.indexing || forIndex
		needed = min(seq, a.newest())
		if a.loaded && a.applied >= needed {
			needed = min(needed, a.lastApplied.Seq)
			s.mu.Unlock()
			return a, needed, nil
		}
		applied := a.stateReaders.add(needed)
		a.hurry()
		s.mu.Unlock()
		err = s.await(ctx, &a.stateReaders, applied, a.checkProgress)
	}
	return nil, 0, err
}

func (a *actor) checkProgress() error {
	since := a.indexingSince.Load()
	if since != 0 && time.Since(time.Unix(0, since)) > a.config.StallAfter {
		return errStalled
	}
	return nil
}

// Reader is a session's index, held open until Release.
type Reader struct {
	*index.Index
	// Incomplete says that an event could not be indexed.
	Incomplete bool
	held       uint64
}

// WasReset reports whether the index has been found damaged, or dropped, since it was handed out.
func (r Reader) WasReset() bool { return r.Position().Seq < r.held }

// Read returns a session's index once it holds every event up to at, and never a half-built one. It waits for as long as
// ctx lasts and the index makes progress, also through an outage of the stream.
func (s *Sessions) Read(ctx context.Context, id string, at journal.Position) (Reader, error) {
	if err := s.Reach(ctx, at); err != nil {
		return Reader{}, err
	}
	for {
		a, needed, err := s.awaitState(ctx, id, at.Seq, true)
		if err != nil {
			return Reader{}, err
		}
		ix, err := s.config.Store.Acquire(id)
		if err != nil {
			return Reader{}, err
		}
		held := ix.Position().Seq // not under the lock, which no index may hold up
		s.mu.Lock()
		if a.verified && held >= needed {
			defer s.mu.Unlock()
			return Reader{Index: ix, Incomplete: a.skipped != nil, held: held}, nil
		}
		var indexed *waiter
		if err = a.recentIndexFailure(); err == nil && s.actors[id] == a {
			indexed = a.indexReaders.add(needed)
			a.hurry()
		}
		s.mu.Unlock()
		ix.Release() // thousands may be waiting, and must not each hold an index open
		if indexed != nil {
			err = s.await(ctx, &a.indexReaders, indexed, a.checkProgress)
		}
		if err != nil {
			return Reader{}, err
		}
	}
}
