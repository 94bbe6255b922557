// Package briefing makes a task's brief from a worker's sessions, once their indexes are whole.
package briefing

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
)

// BuildPatience is how long a task waits for an index that is being built.
const BuildPatience = 2 * time.Minute

// Briefer is safe for concurrent use.
type Briefer struct {
	Sessions *sessions.Sessions
	Enricher *enrich.Enricher
	// Semantic is nil without an embedder.
	Semantic *semantic.Engine
}

// Request asks for a brief.
type Request struct {
	event.Task
	// Seq is the task's sequence, or 0 if it is not stored.
	Seq uint64
	// Sees is how far the brief must see. Default: all that the stream holds by now.
	Sees journal.Position
	// Patience bounds the wait for the indexes. Default: two minutes.
	Patience time.Duration
	// OnlyWhole has [sessions.ErrBuilding] returned in place of a brief without one of its indexes.
	OnlyWhole bool
	// Wait, if set, is given each wait for the indexes to run. Its error ends the brief.
	Wait func(ctx context.Context, wait func(context.Context)) error
}

// Brief waits for the indexes, and only then starts the search's deadline. If an index turns out to be damaged, it waits
// once more. What cannot be read makes the brief degraded, and is no error.
func (b *Briefer) Brief(ctx context.Context, request Request) (brief event.Brief, standing session.Standing, err error) {
	patient, cancel := context.WithTimeout(ctx, cmp.Or(request.Patience, BuildPatience))
	defer cancel()
	for attempt := range 2 {
		var reading *sessions.Reading
		await := func(ctx context.Context) {
			reading = b.Sessions.Await(ctx, request.Sees, request.SessionID, request.Scopes)
		}
		if request.Wait == nil {
			await(patient)
		} else if err := request.Wait(patient, await); err != nil && patient.Err() == nil {
			return brief, standing, err
		}
		isBuilding := func(id string) bool { return errors.Is(reading.Err(id), sessions.ErrBuilding) }
		if request.OnlyWhole && (isBuilding(request.SessionID) || slices.ContainsFunc(request.Scopes, isBuilding)) {
			return brief, standing, sessions.ErrBuilding
		}
		if attempt > 0 && reading.Err(request.SessionID) != nil {
			break // the first brief has at least as much
		}
		if reading.Err(request.SessionID) == nil || request.Waits() {
			if standing, err = b.standing(ctx, request); err != nil {
				return brief, standing, err
			}
		}
		brief = b.search(ctx, reading, request, standing)
		if fellBehind := reading.Release(); !fellBehind || !brief.Degraded {
			break
		}
	}
	return brief, standing, nil
}

// WithoutIndex returns the degraded brief that says why no session was read.
func (b *Briefer) WithoutIndex(ctx context.Context, request Request, reason error) (_ event.Brief, standing session.Standing, err error) {
	if request.Waits() {
		standing, err = b.standing(ctx, request)
	}
	failing := func(context.Context, string) (search.Searcher, error) { return nil, reason }
	return b.Enricher.Brief(ctx, failing, request.Task, enrich.WithStanding(standing)), standing, err
}

// standing must be known for a task that waits: without it, one that was blocked would look like one that may run.
func (b *Briefer) standing(ctx context.Context, request Request) (standing session.Standing, err error) {
	at := journal.Position{Seq: request.Seq} // no further, as the session may be stuck
	read := func(read func(*session.State)) error { return b.Sessions.ReadState(ctx, request.SessionID, at, read) }
	err = read(func(state *session.State) { standing = state.Standing(request.Seq, request.Task) })
	if standing.HasRelations {
		standing.Relation = func(id string) (relation session.Relation) {
			_ = read(func(state *session.State) { relation = state.Relation(id, request.ID) }) // it fails only once the brief is given up
			return relation
		}
	}
	if err == nil && request.Waits() && request.Seq > 0 && standing.Cause == "" {
		err = errors.New("its session is being read again, and has not come to the end of its wait")
	}
	return standing, err
}

func (b *Briefer) search(ctx context.Context, reading *sessions.Reading, request Request, standing session.Standing) event.Brief {
	if request.Seq > 0 { // a burst waits for an embedding model in the process, before any deadline runs
		defer b.Semantic.Pace(ctx, request.SessionID)()
	}
	task := request.Task
	if standing.Ended.After(task.AsOf) {
		task.AsOf = standing.Ended // what expired while it waited no longer holds
	}
	return b.Enricher.Brief(ctx, reading.Open, task, enrich.WithStanding(standing))
}
