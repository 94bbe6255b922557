package enrich_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const own = "s1"

// world is a set of sessions in real indexes.
type world struct {
	t     testing.TB
	store *index.Store
	seq   uint64

	mu      sync.Mutex
	indexes map[string]*index.Index
}

func newWorld(t testing.TB, inputs ...event.Input) *world {
	t.Helper()
	store, err := index.Open(index.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return (&world{t: t, store: store, indexes: map[string]*index.Index{}}).add(own, inputs...)
}

func (w *world) index(session string) *index.Index {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.indexes[session] == nil {
		ix, err := w.store.Acquire(session)
		if err != nil {
			w.t.Error(err)
		}
		w.indexes[session] = ix
	}
	return w.indexes[session]
}

func (w *world) add(session string, inputs ...event.Input) *world {
	w.t.Helper()
	for _, input := range inputs {
		w.seq++
		if err := w.index(session).Apply(index.Position{Seq: w.seq, Time: time.Unix(1.7e9, 0)}, input); err != nil {
			w.t.Fatal(err)
		}
	}
	return w
}

func (w *world) sessions(_ context.Context, id string) (search.Searcher, error) {
	return w.index(id), nil
}

func (w *world) brief(task event.Task) event.Brief {
	w.t.Helper()
	return briefWith(w.t, enrich.Config{Deadline: time.Minute}, w.sessions, task)
}

func briefWith(t testing.TB, config enrich.Config, sessions enrich.Sessions, task event.Task) event.Brief {
	t.Helper()
	if task.SessionID = own; task.ID == "" {
		task.ID = "me"
	}
	return newEnricher(t, config).Brief(t.Context(), sessions, task)
}

func newEnricher(t testing.TB, config enrich.Config) *enrich.Enricher {
	t.Helper()
	enricher, err := enrich.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return enricher
}

// scripted is a searcher with a fixed ranking, for tests that must not move with the index's scores.
type scripted struct {
	search.Searcher
	found search.Found
}

func (s scripted) Search(ctx context.Context, query search.Query) (search.Found, error) {
	if slices.Contains(query.Kinds, event.KindSegment) {
		return s.Searcher.Search(ctx, query)
	}
	return s.found, nil
}

func (w *world) scripted(found search.Found) enrich.Sessions {
	return func(_ context.Context, id string) (search.Searcher, error) { return scripted{w.index(id), found}, nil }
}

// Excerpt gives what [match] was given.
func (scripted) Excerpt(_ context.Context, match search.Match) (search.Excerpt, error) {
	if match.Passage == gone {
		return search.Excerpt{}, search.ErrNotFound
	}
	return scriptedExcerpts[match.Passage], nil
}

// scriptedExcerpts is indexed by a scripted match's passage, unless that is gone.
var scriptedExcerpts []search.Excerpt

const gone = -1

func match(kind, id string, score float64, excerpt search.Excerpt) search.Match {
	scriptedExcerpts = append(scriptedExcerpts, excerpt)
	return search.Match{Key: event.Key{Kind: kind, ID: id}, Score: score, Via: "keyword", Passage: len(scriptedExcerpts) - 1}
}

func note(id, content string) event.Knowledge {
	return event.Knowledge{ID: id, Kind: event.KindKnowledge, Content: content}
}

func segment(id, summary string, turns ...string) event.Knowledge {
	k := event.Knowledge{ID: id, Kind: event.KindSegment, Summary: summary}
	for i, turn := range turns {
		k.Messages = append(k.Messages, event.Message{Role: []string{"user", "assistant"}[i%2], Content: turn})
	}
	return k
}

// filler is words that no other call gives, so that texts which share a topic are not copies.
func filler(seed, count int) string {
	var words []string
	for i := range count {
		words = append(words, strings.Map(func(digit rune) rune { return digit - '0' + 'k' }, fmt.Sprint(seed*1000+i+100000)))
	}
	return strings.Join(words, " ")
}

func anyScore() event.Options { return event.Options{MinScore: new(0.0)} }

func ids(hits []event.Hit) string {
	var list []string
	for _, hit := range hits {
		list = append(list, hit.ID)
	}
	return strings.Join(list, " ")
}

func sorted(words string) string { return strings.Join(slices.Sorted(strings.FieldsSeq(words)), " ") }

func codes(warnings []event.Warning) string {
	var list []string
	for _, warning := range warnings {
		list = append(list, warning.Code)
	}
	return strings.Join(list, " ")
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func holds(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}
