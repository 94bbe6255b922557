// Package meaning turns on search by meaning, for a program that runs a worker or an index of its own.
//
// Each function returns the value for index.Config.Semantic, and a function to call once the worker has stopped.
// Vectors are kept in memory, and made again after a restart.
package meaning

import (
	"cmp"
	"context"
	"io"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/local"
)

// Embedder returns one vector for each text, in order. It must be safe for concurrent use.
// forQuery says that the texts are searched for, not stored.
type Embedder func(ctx context.Context, texts []string, forQuery bool) ([][]float32, error)

// Start searches with the caller's model. Its name must change whenever its vectors do.
func Start(name string, embedder Embedder) (engine *semantic.Engine, stop func()) {
	engine = semantic.New(semantic.Config{Model: callersModel{name, embedder}})
	return engine, engine.Close
}

// StartLocal runs a model in the process, as the worker's --embedder local does. The model is a folder, or a name on
// Hugging Face that is downloaded into cacheDir; "" is the default model.
func StartLocal(ctx context.Context, model, cacheDir string) (engine *semantic.Engine, stop func(), err error) {
	hub := local.Hub{Dir: cacheDir, Progress: func(int64) io.Writer { return io.Discard }}
	dir, err := hub.Find(ctx, cmp.Or(model, local.DefaultModel))
	if err != nil {
		return nil, nil, err
	}
	loaded, err := local.Load(dir)
	if err != nil {
		return nil, nil, err
	}
	engine = semantic.New(semantic.Config{Model: loaded})
	return engine, func() { engine.Close(); _ = loaded.Close() }, nil
}

type callersModel struct {
	name     string
	embedder Embedder
}

func (m callersModel) Traits() embed.Traits {
	return embed.Traits{Name: m.name, Batch: 32, Parallel: 4}
}

func (m callersModel) Embed(ctx context.Context, purpose embed.Purpose, texts []string) ([][]float32, error) {
	return m.embedder(ctx, texts, purpose == embed.Query)
}
