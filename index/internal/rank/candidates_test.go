package rank

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// TestShortcutsChangeNoCandidate compares pruning, and the first try among the leaders, with adding up every passage.
func TestShortcutsChangeNoCandidate(t *testing.T) {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(2, 0)), 1.1, 8, 30_000)
	words := func(count int) (text string) {
		for range count {
			text += fmt.Sprint(ranks.Uint64()+1000, " ")
		}
		return text
	}
	shared := disk.NewShared(slog.New(slog.DiscardHandler))
	defer shared.Close()
	s := store.New(t.TempDir(), shared)
	defer s.Close()
	for seq := range uint64(5000) {
		at := event.Position{Seq: seq + 1}
		change, err := s.Plan(at, event.Knowledge{ID: fmt.Sprint("n", seq), Kind: []string{"knowledge", "context"}[seq%2], Content: words(30)})
		if err != nil {
			t.Fatal(err)
		}
		s.Commit(at, change)
	}

	pruned := 0
	for i := range 10 {
		query := search.Query{Subject: words(3), Body: words(20), Kinds: []string{"knowledge", "context"}[:1+i%2]}
		r, err := newRanking(s.View(), query, nil)
		if err != nil {
			t.Fatal(err)
		}
		w, weighErr := r.weigh(t.Context(), store.Prose)
		contenders, err := r.tallyTerms(t.Context(), w, minCandidates)
		if err := errors.Join(weighErr, err); err != nil {
			t.Fatal(err)
		}
		if len(contenders) < len(r.touched) {
			pruned++
		}
		got := r.bestPassages(contenders, minCandidates, nil)
		r.clearTallies()
		for _, term := range w.terms {
			r.tallyAll(w, term)
		}
		if want := r.bestFrom(0, r.touched, minCandidates, nil); len(got) != minCandidates || !reflect.DeepEqual(got, want) {
			t.Errorf("query %d: got %v, want %v", i, got, want)
		}
	}
	if pruned == 0 {
		t.Error("no search was pruned")
	}
}

func TestEveryFeatureHasBeenFitted(t *testing.T) {
	for _, m := range []*model{documentModel, documentMeaningModel, turnModel, turnMeaningModel, codeModel} {
		for _, in := range m.inputs {
			if in.Weight == 0 {
				t.Errorf("%s has no weight for %s: run ./fit", m.name, featureNames[in.feature])
			}
		}
	}
}
