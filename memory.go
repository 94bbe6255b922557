// Package taskbrief briefs tasks inside a Go program, with no server: add what a session learns, and ask for a task's brief.
// It is the worker's engine, so the same events give the same briefs.
//
// To share sessions among processes, or to queue tasks, run a worker and use package client instead.
package taskbrief

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxSessions bounds the sessions that are kept in memory. Another is read from its log again.
const maxSessions = 1024

// Memory holds sessions in a folder. It is safe for concurrent use.
type Memory struct {
	dir       string
	temporary bool
	lock      *flock.Flock
	store     *index.Store
	enricher  *enrich.Enricher

	// mu is held by every call, and alone by Close and by an erasure, which take indexes away from searches.
	mu     sync.RWMutex
	closed bool
	// turns let one call at a time use a session, so that building its index holds up few others. Searches run outside them.
	turns    [256]sync.Mutex
	sessions *lru.Cache[string, *openSession]
	// held counts the sessions of a temporary memory.
	held atomic.Int64
}

// Option changes a setting of [Open].
type Option func(*settings)

type settings struct {
	briefs  enrich.Config
	indexes index.Config
}

// WithBriefs sets the defaults of a task's options, the wording and the deadline.
func WithBriefs(config enrich.Config) Option { return func(s *settings) { s.briefs = config } }

// WithIndexes sets how long indexes stay open, and how much memory they take. Their folder is always DIR/index.
func WithIndexes(config index.Config) Option { return func(s *settings) { s.indexes = config } }

// Open returns the memory in a folder, which it makes if need be. One process may have it open at a time.
// With "", the memory is temporary: it keeps no log, holds at most 1,024 sessions, and is gone after [Memory.Close].
func Open(dir string, options ...Option) (_ *Memory, err error) {
	var config settings
	for _, option := range options {
		option(&config)
	}
	m := &Memory{dir: dir, temporary: dir == ""}
	m.sessions, _ = lru.New[string, *openSession](maxSessions) // fails only on a size below 1
	if m.enricher, err = enrich.New(config.briefs); err != nil {
		return nil, err
	}
	if m.temporary {
		m.dir, err = os.MkdirTemp("", "taskbrief-")
	} else {
		err = os.MkdirAll(filepath.Join(dir, logFolder), 0o700)
	}
	if err == nil {
		err = private.Folder(m.dir, logFolder, "index", "lock")
	}
	if err != nil {
		return nil, err
	}
	m.lock = flock.New(filepath.Join(m.dir, "lock"))
	if locked, err := m.lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("%s is open already: close it there, or use another folder", dir))
	}
	config.indexes.Dir = filepath.Join(m.dir, "index")
	if m.store, err = index.Open(config.indexes); err != nil {
		return nil, errors.Join(err, m.lock.Unlock())
	}
	return m, nil
}

// Close writes the indexes, and frees the folder.
func (m *Memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.temporary {
		for _, id := range m.sessions.Keys() {
			_ = m.store.Drop(id) // so that it is not written just before its folder goes
		}
		m.sessions.Purge()
	}
	err := errors.Join(m.store.Close(), m.lock.Unlock())
	if m.temporary {
		return errors.Join(err, os.RemoveAll(m.dir))
	}
	return err
}

// Add stores tasks, results, knowledge and forgets in a session, in order. It returns once they are on disk. If one is
// invalid, it stores none, and returns an [*event.Error].
func (m *Memory) Add(ctx context.Context, id string, inputs ...event.Input) error {
	lock := m.mu.RLocker()
	if slices.ContainsFunc(inputs, isErasure) {
		lock = &m.mu
	}
	lock.Lock()
	defer lock.Unlock()
	return m.use(ctx, id, func(s *openSession) (err error) {
		at := event.Position{Seq: s.state.Position().Seq + 1, Time: time.Now().UTC()}
		entries := make([]entry, len(inputs))
		for i, input := range inputs {
			if entries[i], err = newEntry(id, at, input); err != nil {
				return err
			}
			at.Seq++
		}
		if err := m.holdIfTemporary(s); err != nil {
			return err
		}
		if err = s.add(ctx, entries); err != nil && !m.temporary {
			m.sessions.Remove(id) // its log says what was stored
		}
		return err
	})
}

func isErasure(input event.Input) bool {
	forget, _ := input.(event.Forget)
	return forget.Erase
}

// Brief returns what a session knows that bears on a task. It stores nothing: add the task too, so that its result is found
// by the task's words. A search that fails gives a degraded brief, and no error unless ctx has ended.
func (m *Memory) Brief(ctx context.Context, id string, task event.Task) (event.Brief, error) {
	if strings.TrimSpace(task.Subject+task.Description) == "" {
		return event.Brief{}, errors.New("the task has neither a subject nor a description")
	}
	task.SessionID = id
	m.mu.RLock()
	defer m.mu.RUnlock()
	r, err := m.read(ctx, id, task.Scopes, func(state *session.State) session.Standing { return state.Standing(0, task) })
	if err != nil {
		return event.Brief{}, err
	}
	defer r.release()
	if r.standing.HasRelations {
		r.standing.Relation = func(other string) (relation session.Relation) {
			_ = m.use(ctx, id, func(own *openSession) error { // it fails only once the brief is given up
				relation = own.state.Relation(other, task.ID)
				return nil
			})
			return relation
		}
	}
	brief := m.enricher.Brief(ctx, r.open, task, enrich.WithStanding(r.standing))
	if brief.Degraded {
		return brief, ctx.Err()
	}
	return brief, nil
}

// Get returns a whole document, with its secrets redacted, or [ErrNotFound].
func (m *Memory) Get(ctx context.Context, id string, key event.Key) (event.Document, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	r, err := m.read(ctx, id, nil, nil)
	if err != nil {
		return event.Document{}, err
	}
	defer r.release()
	searcher, err := r.open(ctx, id)
	if err != nil {
		return event.Document{}, err
	}
	return searcher.Get(ctx, key)
}

// ErrNotFound says that the session has no such document.
var ErrNotFound = search.ErrNotFound
