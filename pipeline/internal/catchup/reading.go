package catchup

import (
	"context"
	"slices"
	"sync"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Reading holds the indexes that one task or query reads, each caught up to a point in the stream.
type Reading struct {
	sessions *Sessions
	upTo     func(ctx context.Context, session string) (journal.Position, error)

	mu       sync.Mutex
	readers  []Reader
	released bool
}

// ReadAt serves a task, which sees all that the stream holds before it.
func (s *Sessions) ReadAt(at journal.Position) *Reading {
	return &Reading{sessions: s, upTo: func(context.Context, string) (journal.Position, error) { return at, nil }}
}

// ReadNow serves a query, which sees all that the stream holds by now.
func (s *Sessions) ReadNow() *Reading {
	return &Reading{sessions: s, upTo: s.Newest}
}

// Open is an [enrich.Sessions].
func (r *Reading) Open(ctx context.Context, session string) (search.Searcher, error) {
	at, err := r.upTo(ctx, session)
	if err != nil {
		return nil, err
	}
	reader, err := r.sessions.Read(ctx, session, at)
	if reader.Index == nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.released { // the deadline passed meanwhile
		reader.Release()
		return nil, context.DeadlineExceeded
	}
	r.readers = append(r.readers, reader)
	if reader.Incomplete {
		return incomplete{reader.Index}, err
	}
	return reader.Index, err
}

// AnyWasReset reports whether an index has been found damaged, or dropped, since it was opened.
func (r *Reading) AnyWasReset() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.readers, Reader.WasReset)
}

// Release lets go of every index.
func (r *Reading) Release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reader := range r.readers {
		reader.Release()
	}
	r.readers, r.released = nil, true
}

// incomplete marks every search of an index that lacks an event.
type incomplete struct{ *index.Index }

func (i incomplete) Search(ctx context.Context, query search.Query) (search.Found, error) {
	found, err := i.Index.Search(ctx, query)
	found.Warnings = append(found.Warnings, event.Warning{
		Code: "event_skipped", Message: "an event of this session could not be indexed; the worker's log names it",
	})
	return found, err
}
