package enrich_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// An orchestrator written in Go can build briefs in its own process, without NATS. It applies its events to an
// index itself, in order, and must be able to replay them: an index is a cache.
func Example() {
	dir, err := os.MkdirTemp("", "taskbrief")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	store, err := index.Open(index.Config{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	session, err := store.Acquire("shop")
	if err != nil {
		log.Fatal(err)
	}
	defer session.Release()

	for i, input := range []event.Input{
		event.Result{TaskID: "t-1", Output: "Invoice PDFs are rendered by the billing worker, from templates/invoice.html."},
		event.Knowledge{ID: "k-1", Kind: event.KindKnowledge, Content: "The staging database is reset on Mondays."},
	} {
		if err := session.Apply(index.Position{Seq: uint64(i + 1), Time: time.Now()}, input); err != nil {
			log.Fatal(err)
		}
	}

	enricher, err := enrich.New(enrich.Config{})
	if err != nil {
		log.Fatal(err)
	}
	sessions := func(_ context.Context, id string) (search.Searcher, error) {
		if id != "shop" {
			return nil, fmt.Errorf("no session %q", id)
		}
		return session, nil
	}
	brief := enricher.Brief(context.Background(), sessions, event.Task{ID: "t-2", SessionID: "shop", Subject: "Add a logo to invoice PDFs"})

	// brief.Prompt is what goes to the model.
	for _, hit := range brief.Hits {
		fmt.Println(hit.Title)
	}
	// Output: Result for t-1
}
