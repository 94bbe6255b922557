package sessions

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ErrBuilding says that a reader has stopped waiting for an index that is still being built.
var ErrBuilding = errors.New("the session's index is still being built: try again")

// Reading holds the indexes that one task or query reads, each caught up to a point in the stream.
type Reading struct {
	sessions *Sessions
	// awaited has, for each session, how far it is read or why it cannot be.
	awaited map[string]awaited

	// opens counts the calls that have asked for an index. Each adds a reader, unless it has failed or still waits.
	opens    atomic.Int32
	mu       sync.Mutex
	readers  []Reader
	released bool
}

type awaited struct {
	at  journal.Position
	err error
}

// Await waits for the indexes of a session and its scopes, so that building them takes nothing from a search's deadline.
// They are read up to at, or with the zero position, up to all that the stream holds by now.
func (s *Sessions) Await(ctx context.Context, at journal.Position, id string, scopes []string) *Reading {
	r := &Reading{sessions: s, awaited: map[string]awaited{}}
	var waiting sync.WaitGroup
	await := func(id string) {
		outcome := s.awaitIndex(ctx, id, at)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.awaited[id] = outcome
	}
	for _, scope := range scopes {
		if subject.CheckSession(scope) == nil {
			waiting.Go(func() { await(scope) })
		}
	}
	await(id)
	waiting.Wait()
	return r
}

func (s *Sessions) awaitIndex(ctx context.Context, id string, at journal.Position) awaited {
	var err error
	if at.Seq == 0 {
		at, err = s.Newest(ctx, id)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return awaited{err: ErrBuilding}
	}
	if err != nil {
		return awaited{err: err}
	}
	reader, err := s.Read(ctx, id, at)
	if errors.Is(err, context.DeadlineExceeded) {
		return awaited{err: ErrBuilding}
	}
	if err == nil {
		reader.Release()
	}
	return awaited{at, err}
}

// Err says why an awaited session cannot be read, or returns nil.
func (r *Reading) Err(id string) error { return r.awaited[id].err }

// Open is an [enrich.Sessions], for the sessions that were awaited.
func (r *Reading) Open(ctx context.Context, id string) (search.Searcher, error) {
	if err := r.Err(id); err != nil {
		return nil, err
	}
	r.opens.Add(1)
	reader, err := r.sessions.Read(ctx, id, r.awaited[id].at)
	if err != nil {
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
		return incomplete{reader.Index}, nil
	}
	return reader.Index, nil
}

// Release lets go of every index. It reports whether one that was awaited has not been opened in time, or has been reset
// since, so that awaiting it again may help.
func (r *Reading) Release() (fellBehind bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fellBehind = len(r.readers) < int(r.opens.Load()) || slices.ContainsFunc(r.readers, Reader.WasReset)
	for _, reader := range r.readers {
		reader.Release()
	}
	r.readers = nil
	r.released = true
	return fellBehind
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
