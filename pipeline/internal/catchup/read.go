package catchup

import (
	"context"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

// Reader is a session's index, held open until Release.
type Reader struct {
	*index.Index
	// Incomplete says that an event could not be indexed.
	Incomplete bool
	held       uint64
}

// WasReset reports whether the index has been found damaged, or dropped, since it was handed out.
func (r Reader) WasReset() bool { return r.Position().Seq < r.held }

// Read returns a session's index once it holds every event up to at. If the index cannot be updated, or not by ctx's
// deadline, it may come as it is, with the error. The caller releases any index that it is given.
func (s *Sessions) Read(ctx context.Context, session string, at journal.Position) (Reader, error) {
	if err := s.Reach(ctx, at); err != nil {
		return Reader{}, err
	}
	var failure error
	for {
		ix, err := s.config.Store.Acquire(session)
		if err != nil {
			return Reader{}, err
		}
		held := ix.Position().Seq // not under the lock, which no index may hold up
		s.mu.Lock()
		f := s.feedOf(session)
		reader, need := Reader{Index: ix, Incomplete: f.skipped != nil, held: held}, min(at.Seq, f.last())
		if f.trusted && held >= need {
			s.mu.Unlock()
			return reader, nil
		}
		if failure == nil && time.Since(f.failedAt) < failurePause {
			failure = f.failure
		}
		if failure != nil && !isPassing(failure) {
			s.mu.Unlock()
			ix.Release()
			return s.readBehind(f), failure
		}
		caughtUp := f.readers.add(need)
		s.hurry(f)
		s.mu.Unlock()

		ix.Release() // thousands may be waiting, and must not each hold an index open
		if failure = s.await(ctx, &f.readers, caughtUp); ctx.Err() != nil {
			return s.readBehind(f), ctx.Err()
		}
	}
}

// readBehind returns an index that lacks events, for the dependencies and attempts that it does hold.
// It returns none if a forget is among what it lacks.
func (s *Sessions) readBehind(f *feed) Reader {
	s.mu.Lock()
	trusted, lastForget := f.trusted, f.lastForget
	s.mu.Unlock()
	if !trusted {
		return Reader{}
	}
	ix, err := s.config.Store.Acquire(f.session)
	if err != nil {
		return Reader{}
	}
	held := ix.Position().Seq
	if held < lastForget {
		ix.Release()
		return Reader{}
	}
	return Reader{Index: ix, held: held}
}

// isPassing tells a failure to read the stream, which is worth waiting out, from a failure of the index.
func isPassing(err error) bool {
	var ofIndex indexError
	return !errors.As(err, &ofIndex)
}

type indexError struct{ error }

func (e indexError) Unwrap() error { return e.error }
