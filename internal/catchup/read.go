package catchup

import (
	"context"
	"errors"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/journal"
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

// Read returns a session's index once it holds every event up to at. A failure to update the index returns it as it
// is, with the error. The caller releases any index that it is given.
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
			trusted := f.trusted
			s.mu.Unlock()
			if trusted {
				return reader, failure
			}
			ix.Release()
			return Reader{}, failure
		}
		caughtUp := f.readers.add(need)
		s.hurry(f)
		s.mu.Unlock()

		ix.Release() // thousands may be waiting, and must not each hold an index open
		if failure = s.await(ctx, &f.readers, caughtUp); ctx.Err() != nil {
			return Reader{}, ctx.Err()
		}
	}
}

// isPassing tells a failure to read the stream, which is worth waiting out, from a failure of the index.
func isPassing(err error) bool {
	var ofIndex indexError
	return !errors.As(err, &ofIndex)
}

type indexError struct{ error }

func (e indexError) Unwrap() error { return e.error }
