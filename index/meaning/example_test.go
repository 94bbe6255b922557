package meaning_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/meaning"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/embedtest"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func ExampleStart() {
	model := new(embedtest.Model) // any client of an embedding model
	engine, stop := meaning.Start("example", func(ctx context.Context, texts []string, _ bool) ([][]float32, error) {
		return model.Embed(ctx, 0, texts)
	})
	defer stop()

	dir, _ := os.MkdirTemp("", "index")
	defer os.RemoveAll(dir)
	// A worker takes the same configuration, as pipeline.Config.Index.
	store, err := index.Open(index.Config{Dir: dir, Semantic: engine})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	session, _ := store.Acquire("demo")
	defer session.Release()

	_ = session.Apply(index.Position{Seq: 1}, event.Knowledge{Kind: event.KindKnowledge, ID: "auth", Content: "Authentication error"})
	found, _ := session.Search(context.Background(), search.Query{Subject: "login fails", MinScore: 0.3, Limit: 5})
	for _, hit := range found.Ranked {
		fmt.Println(hit.ID, hit.Via)
	}
	// Output: auth semantic
}
