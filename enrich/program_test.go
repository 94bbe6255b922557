package enrich_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Released docs show this program, which builds briefs in its own process, so it must go on working.
func TestAProgramBriefsFromAnIndexOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	store, err := index.Open(index.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	session, err := store.Acquire("shop")
	if err != nil {
		t.Fatal(err)
	}
	defer session.Release()

	for i, input := range []event.Input{
		event.Result{TaskID: "t-1", Output: "Invoice PDFs are rendered by the billing worker, from templates/invoice.html."},
		event.Knowledge{ID: "k-1", Kind: event.KindKnowledge, Content: "The staging database is reset on Mondays."},
	} {
		if err := session.Apply(index.Position{Seq: uint64(i + 1), Time: time.Now()}, input); err != nil {
			t.Fatal(err)
		}
	}

	enricher, err := enrich.New(enrich.Config{})
	if err != nil {
		t.Fatal(err)
	}
	sessions := func(_ context.Context, id string) (search.Searcher, error) {
		if id != "shop" {
			return nil, fmt.Errorf("no session %q", id)
		}
		return session, nil
	}
	brief := enricher.Brief(context.Background(), sessions, event.Task{ID: "t-2", SessionID: "shop", Subject: "Add a logo to invoice PDFs"})

	if len(brief.Hits) != 1 || brief.Hits[0].Title != "Result for t-1" {
		t.Errorf("the hits are %+v", brief.Hits)
	}
}
