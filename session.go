package taskbrief

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// openSession is a session's state, which is level with its log. Its index may lag, or be lost.
type openSession struct {
	id    string
	store *index.Store
	state *session.State
	// log is nil in a temporary memory, which holds the index open instead.
	log  *eventLog
	held *index.Index
}

// use gives work a session's turn. The caller holds the memory's lock.
func (m *Memory) use(ctx context.Context, id string, work func(*openSession) error) error {
	if m.closed {
		return errors.New("the memory is closed")
	}
	if err := subject.CheckSession(id); err != nil {
		return err
	}
	turn := &m.turns[crc32.ChecksumIEEE([]byte(id))%uint32(len(m.turns))]
	turn.Lock()
	defer turn.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if s, isOpen := m.sessions.Get(id); isOpen {
		return work(s)
	}
	const neverAnswered = 24 * time.Hour // nothing is held back here, so the limit of a wait decides nothing
	s := &openSession{id: id, store: m.store, state: session.New(neverAnswered)}
	if !m.temporary {
		s.log = logOf(m.dir, id)
		if err := s.load(ctx); err != nil {
			return err
		}
		m.sessions.Add(id, s)
	}
	return work(s)
}

// load reads the log into the state. It drops an index that is of another log, since this one was deleted or restored.
func (s *openSession) load(ctx context.Context) error {
	ix, err := s.store.Acquire(s.id)
	if err != nil {
		return err
	}
	indexed := ix.Position()
	ix.Release()
	fits := indexed.Seq == 0
	err = s.log.read(ctx, 0, func(e entry) error {
		fits = fits || e.Seq == indexed.Seq && e.Time.Equal(indexed.Time)
		s.state.Apply(e.Position, e.input)
		return nil
	})
	if err != nil || fits {
		return err
	}
	return s.store.Drop(s.id)
}

// holdIfTemporary keeps a session that has no log in memory, from its first event on.
func (m *Memory) holdIfTemporary(s *openSession) (err error) {
	if !m.temporary || s.held != nil {
		return nil
	}
	if m.held.Add(1) > maxSessions {
		return fmt.Errorf("a temporary memory holds at most %d sessions: open a folder", maxSessions)
	}
	if s.held, err = m.store.Acquire(s.id); err == nil {
		m.sessions.Add(s.id, s)
	}
	return err
}

func (s *openSession) add(ctx context.Context, entries []entry) error {
	before := s.state.Position()
	var erased []uint64
	for _, e := range entries {
		s.state.Apply(e.Position, e.input)
		if forget, _ := e.input.(event.Forget); forget.Erase {
			erased = append(erased, s.state.Carrying(forget, e.Seq)...)
		}
	}
	if s.log == nil {
		return s.apply(ctx, s.held, entries, len(erased) > 0)
	}
	if len(erased) > 0 {
		// The index goes first, so that no crash leaves it with what the log has lost.
		if err := s.store.Drop(s.id); err != nil {
			return err
		}
		return s.log.rewrite(entries, erased)
	}
	if err := s.log.append(entries); err != nil {
		return err
	}
	// The events are safe. An index that cannot take them now is caught up, and says why it cannot be, when it is read.
	if ix, err := s.store.Acquire(s.id); err == nil {
		defer ix.Release()
		if ix.Position().Seq == before.Seq {
			_ = s.apply(ctx, ix, entries, false)
		}
	}
	return nil
}

func (s *openSession) apply(ctx context.Context, ix *index.Index, entries []entry, compact bool) error {
	for _, e := range entries {
		if err := ix.Apply(e.Position, s.state.Resolve(e.Seq, e.input)); err != nil {
			return err
		}
	}
	if compact {
		return ix.Compact(ctx)
	}
	return nil
}

// index returns the session's index once it has every event. The caller releases it.
func (s *openSession) index(ctx context.Context) (*index.Index, error) {
	ix, err := s.store.Acquire(s.id)
	if err != nil {
		return nil, err
	}
	switch held, last := ix.Position().Seq, s.state.Position().Seq; {
	case held == last:
	case s.log == nil:
		err = errors.New("the index of a temporary memory was lost")
	default:
		err = s.log.read(ctx, held, func(e entry) error { return s.apply(ctx, ix, []entry{e}, false) })
	}
	if err != nil {
		ix.Release()
		return nil, err
	}
	return ix, nil
}

// reading is the indexes of a session and its scopes, or why each cannot be had.
type reading struct {
	indexes  map[string]*index.Index
	failures map[string]error
	standing session.Standing
}

// read brings the indexes up to date before any search starts, so that building them takes nothing from its deadline.
func (m *Memory) read(ctx context.Context, id string, scopes []string, standing func(*session.State) session.Standing) (*reading, error) {
	r := &reading{indexes: map[string]*index.Index{}, failures: map[string]error{}}
	err := m.use(ctx, id, func(own *openSession) error {
		if standing != nil {
			r.standing = standing(own.state)
		}
		r.failures[id] = r.take(ctx, own)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, scope := range lists.Distinct(scopes) {
		if scope != id && strings.HasPrefix(scope, subject.ScopePrefix) { // the brief warns of any other
			r.failures[scope] = m.use(ctx, scope, func(s *openSession) error { return r.take(ctx, s) })
		}
	}
	return r, nil
}

// take holds a session's index. One that is found damaged on the way is built again.
func (r *reading) take(ctx context.Context, s *openSession) (err error) {
	r.indexes[s.id], err = s.index(ctx)
	if errors.Is(err, index.ErrReset) {
		r.indexes[s.id], err = s.index(ctx)
	}
	return err
}

func (r *reading) open(_ context.Context, id string) (search.Searcher, error) {
	if r.indexes[id] == nil {
		return nil, r.failures[id]
	}
	return r.indexes[id], nil
}

func (r *reading) release() {
	for _, ix := range r.indexes {
		if ix != nil {
			ix.Release()
		}
	}
}
