package index

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	sessionstate "github.com/taskbrief/taskbrief/internal/session"

	"go.uber.org/goleak"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var epoch = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func positionOf(seq uint64) Position {
	return Position{Seq: seq, Time: epoch.Add(time.Duration(seq) * time.Second)}
}

func openStore(t testing.TB, config Config) *Store {
	t.Helper()
	if config.Dir == "" {
		config.Dir = t.TempDir()
	}
	config.Logger = slog.New(slog.DiscardHandler)
	store, err := Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// session is an index under test.
type session struct {
	*Index
	t testing.TB
	// log gives each result its attempt, as it does in a worker.
	log *sessionstate.State
}

func acquire(t testing.TB, store *Store, name string) session {
	t.Helper()
	ix, err := store.Acquire(name)
	must(t, err)
	return session{ix, t, sessionstate.New(0)}
}

func newSession(t testing.TB, inputs ...event.Input) session {
	t.Helper()
	s := acquire(t, openStore(t, Config{}), "s")
	s.apply(inputs...)
	return s
}

func (s session) apply(inputs ...event.Input) {
	s.t.Helper()
	for _, input := range inputs {
		at := positionOf(s.Position().Seq + 1)
		if s.log.Position().Seq >= at.Seq { // the index has been reset
			*s.log = *sessionstate.New(0)
		}
		s.log.Apply(at, input)
		must(s.t, s.Apply(at, s.log.Resolve(at.Seq, input)))
	}
}

func (s session) flush() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	must(s.t, s.state.Flush(s.t.Context()))
}

func (s session) search(query search.Query) search.Found {
	s.t.Helper()
	if query.Limit == 0 {
		query.Limit = 10
	}
	found, err := s.Search(s.t.Context(), query)
	must(s.t, err)
	return found
}

// finds checks the ids that a subject finds at any score, best first.
func (s session) finds(subject string, want ...string) {
	s.t.Helper()
	wantIDs(s.t, s.search(search.Query{Subject: subject}).Ranked, want...)
}

func (s session) get(kind, id string) event.Document {
	s.t.Helper()
	document, err := s.Get(s.t.Context(), event.Key{Kind: kind, ID: id})
	must(s.t, err)
	return document
}

func (s session) excerpt(match search.Match) search.Excerpt {
	s.t.Helper()
	excerpt, err := s.Excerpt(s.t.Context(), match)
	must(s.t, err)
	return excerpt
}

func note(id, content string) event.Knowledge { return event.Knowledge{ID: id, Content: content} }

func idsOf(matches []search.Match) (ids []string) {
	for _, match := range matches {
		ids = append(ids, match.ID)
	}
	return ids
}

func wantIDs(t testing.TB, matches []search.Match, want ...string) {
	t.Helper()
	if got := idsOf(matches); !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
