// Package embedtest has a model for tests, which needs no download.
package embedtest

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

var synonyms = map[string]string{"login": "authentication", "fails": "error", "snapshots": "backups", "slow": "latency"}

// Model is a bag of words that knows a few synonyms. The zero value is ready.
type Model struct {
	mu         sync.Mutex
	dimensions int
	before     func(context.Context, []string) error
	texts      []string
}

// SetDimensions turns it into another model of the same name. The default is 256.
func (m *Model) SetDimensions(dimensions int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dimensions = dimensions
}

// Before sets a function that can delay or fail each call.
func (m *Model) Before(hook func(ctx context.Context, texts []string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.before = hook
}

// Embedded counts the texts embedded so far that hold a phrase.
func (m *Model) Embedded(phrase string) (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, text := range m.texts {
		if strings.Contains(text, phrase) {
			count++
		}
	}
	return count
}

// Traits implements [embed.Model].
func (m *Model) Traits() embed.Traits {
	return embed.Traits{Name: "test", Batch: 4, Parallel: 2, Symmetric: true}
}

// Embed implements [embed.Model].
func (m *Model) Embed(ctx context.Context, _ embed.Purpose, texts []string) (vectors [][]float32, err error) {
	m.mu.Lock()
	before, dimensions := m.before, m.dimensions
	m.mu.Unlock()
	if before != nil {
		if err := before(ctx, texts); err != nil {
			return nil, err
		}
	}
	for _, text := range texts {
		vectors = append(vectors, Vector(text, dimensions))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.texts = append(m.texts, texts...)
	return vectors, nil
}

// Vector is what the model makes of a text.
func Vector(text string, dimensions int) []float32 {
	if dimensions == 0 {
		dimensions = 256
	}
	vector := make([]float32, dimensions)
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, word := range slices.DeleteFunc(words, analysis.IsStopWord) {
		if synonym, known := synonyms[word]; known {
			word = synonym
		}
		seed := fnv.New64a()
		fmt.Fprint(seed, word)
		random := rand.New(rand.NewPCG(seed.Sum64(), 0))
		for i := range vector {
			vector[i] += float32(random.NormFloat64())
		}
	}
	return vector
}
