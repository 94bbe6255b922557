package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/catchup"
	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// reading holds the indexes that one task or query reads, each caught up to a point in the stream.
type reading struct {
	sessions *catchup.Sessions
	upTo     func(ctx context.Context, session string) (journal.Position, error)

	mu       sync.Mutex
	readers  []catchup.Reader
	released bool
}

// readAt serves a task, which sees all that the stream holds before it.
func (s *service) readAt(at journal.Position) *reading {
	return &reading{sessions: s.sessions, upTo: func(context.Context, string) (journal.Position, error) { return at, nil }}
}

// readNow serves a query, which sees all that the stream holds by now.
func (s *service) readNow() *reading {
	return &reading{sessions: s.sessions, upTo: s.sessions.Newest}
}

// open is an [enrich.Sessions].
func (r *reading) open(ctx context.Context, session string) (search.Searcher, error) {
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

func (r *reading) anyWasReset() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.readers, catchup.Reader.WasReset)
}

func (r *reading) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reader := range r.readers {
		reader.Release()
	}
	r.readers, r.released = nil, true
}

// incomplete marks every search of an index that lacks an event.
type incomplete struct{ search.Searcher }

func (i incomplete) Search(ctx context.Context, query search.Query) (search.Found, error) {
	found, err := i.Searcher.Search(ctx, query)
	found.Warnings = append(found.Warnings, event.Warning{
		Code: "event_skipped", Message: "an event of this session could not be indexed; the worker's log names it",
	})
	return found, err
}

// failingSessions gives a task the brief that needs no index.
func failingSessions(context.Context, string) (search.Searcher, error) {
	return nil, errors.New("the worker failed while building this brief")
}
