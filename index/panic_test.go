package index

import (
	"errors"
	"testing"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

func TestAPanicInAnalysisCostsOnlyItsEvent(t *testing.T) {
	analysis.OnNewWord.Store(new(func(word string) {
		if word == "unanalysable" {
			panic(word)
		}
	}))
	defer analysis.OnNewWord.Store(nil)
	s := acquire(t, openStore(t, Config{}), "s")
	s.apply(backupNote)
	before := s.Position()

	err := s.Apply(Position{Seq: before.Seq + 1}, note("bad", "An unanalysable note"))
	if !fault.IsPanic(err) || errors.Is(err, ErrReset) || s.Position() != before {
		t.Fatalf("got %v at %v, want a panic and no change", err, s.Position())
	}
	at := func(ahead uint64) Position { return Position{Seq: before.Seq + ahead} }
	applied, err := s.ApplyAll([]Event{{at(1), note("a", "walrus")}, {at(2), note("bad", "An unanalysable note")}, {at(3), note("b", "otter")}}, func() {})
	if !fault.IsPanic(err) || applied != 1 || s.Position() != at(1) {
		t.Fatalf("got %v after %d events, at %v, want a panic after one", err, applied, s.Position())
	}
	found, err := s.Search(t.Context(), search.Query{Subject: "nightly backups", Limit: 5})
	if got := outcome(found); err != nil || got != "backups:keyword" {
		t.Errorf("found %q, %v", got, err)
	}
}
