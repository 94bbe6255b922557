package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// remembering embeds each text once, also over several runs, as embedding takes far longer than the rest.
type remembering struct {
	embed.Model
	mu    sync.Mutex
	known map[[sha256.Size]byte][]float32
}

func remember(model embed.Model, path string) (*remembering, error) {
	r := &remembering{Model: model, known: map[[sha256.Size]byte][]float32{}}
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	return r, cmp.Or(err, gob.NewDecoder(bytes.NewReader(saved)).Decode(&r.known))
}

func (r *remembering) Embed(ctx context.Context, purpose embed.Purpose, texts []string) (vectors [][]float32, err error) {
	traits := r.Traits()
	if traits.Symmetric {
		purpose = embed.Document
	}
	for _, text := range texts {
		key := sha256.Sum256(append([]byte(traits.Name+text), byte(purpose)))
		r.mu.Lock()
		vector := r.known[key]
		r.mu.Unlock()
		if vector == nil {
			made, err := r.Model.Embed(ctx, purpose, []string{text})
			if err != nil {
				return nil, err
			}
			vector = made[0]
			r.mu.Lock()
			r.known[key] = vector
			r.mu.Unlock()
		}
		vectors = append(vectors, vector)
	}
	return vectors, nil
}

func (r *remembering) save(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return gob.NewEncoder(file).Encode(r.known)
}
