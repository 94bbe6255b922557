package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	folderPattern = "taskbrief-replay-*"
	// patience replaces the deadline, since a degraded brief would mislead.
	patience = 10 * time.Minute
)

// engine is a worker's states, indexes and enricher over a temporary folder. Unlike the library's memory, it knows claims
// and waits, which a worker's briefs go by.
type engine struct {
	dir      string
	store    *index.Store
	enricher *enrich.Enricher
	states   map[string]*session.State
	indexes  map[string]*index.Index
}

// RemoveLeftovers removes the indexes of replays whose process died, which no erasure would reach.
func RemoveLeftovers(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // there is none before the first replay
	for _, entry := range entries {
		if isOurs, _ := filepath.Match(folderPattern, entry.Name()); isOurs {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func openEngine(config Config, sessions []string) (_ *engine, err error) {
	e := &engine{states: map[string]*session.State{}, indexes: map[string]*index.Index{}}
	config.Brief.Deadline = patience
	if e.enricher, err = enrich.New(config.Brief); err != nil {
		return nil, err
	}
	if config.Index.Dir != "" {
		_ = os.MkdirAll(config.Index.Dir, 0o700) // the next call says so
	}
	if e.dir, err = os.MkdirTemp(config.Index.Dir, folderPattern); err != nil {
		return nil, fmt.Errorf("a replay needs a temporary folder: %w", err)
	}
	config.Index.Dir = e.dir
	if e.store, err = index.Open(config.Index); err != nil {
		return nil, errors.Join(err, os.RemoveAll(e.dir))
	}
	for _, id := range sessions {
		ix, err := e.store.Acquire(id)
		if err != nil {
			e.close()
			return nil, err
		}
		e.indexes[id] = ix
		e.states[id] = session.New(cmp.Or(config.WaitLimit, 24*time.Hour))
	}
	return e, nil
}

func (e *engine) close() {
	for id := range e.indexes {
		_ = e.store.Drop(id) // so that it is not written just before its folder goes
	}
	_ = e.store.Close()
	_ = os.RemoveAll(e.dir)
}

// apply takes an event of one of the engine's sessions.
func (e *engine) apply(logged *inbound.Event) error {
	state := e.states[logged.Session]
	logged.ApplyTo(state)
	input, _ := logged.Input()
	err := e.indexes[logged.Session].Apply(logged.Position, state.Resolve(logged.Seq, input))
	if err != nil && !fault.IsPanic(err) { // a worker leaves such an event out too
		return fmt.Errorf("index event %d: %w", logged.Seq, err)
	}
	return nil
}

// brief takes the task that is stored at a sequence.
func (e *engine) brief(ctx context.Context, seq uint64, task event.Task) event.Brief {
	state := e.states[task.SessionID]
	standing := state.Standing(seq, task)
	if standing.HasRelations {
		standing.Relation = func(id string) session.Relation { return state.Relation(id, task.ID) }
	}
	if standing.Ended.After(task.AsOf) {
		task.AsOf = standing.Ended
	}
	return e.enricher.Brief(ctx, e.searcher, task, enrich.WithStanding(standing))
}

func (e *engine) searcher(_ context.Context, id string) (search.Searcher, error) {
	if e.indexes[id] == nil {
		return nil, errors.New("the replay has not opened it")
	}
	return e.indexes[id], nil
}

// subjectsOf lists the subjects that may have some kinds of event of some sessions.
func subjectsOf(ns subject.Namespace, kinds, sessions []string) []string {
	subjects := ns.Events(kinds, "")
	for _, id := range sessions {
		subjects = append(subjects, ns.Events(kinds, id)...)
	}
	return subjects
}
