// Package embed says what an embedding model is. Its subpackages run one in the process, or call a provider's.
package embed

import (
	"context"
	"errors"
	"strings"
	"time"
)

// Purpose tells a model which side of a search a text is on.
type Purpose uint8

const (
	Document Purpose = iota
	Query
)

// Model turns texts into vectors. It is safe for concurrent use.
type Model interface {
	Traits() Traits
	// Embed returns one vector a text, in order. It reads only as much of a long text as the model can take.
	// With an error it may return the vectors of the first texts, which have been paid for.
	Embed(ctx context.Context, purpose Purpose, texts []string) ([][]float32, error)
}

// Traits describe a model to its caller.
type Traits struct {
	// Name differs between models whose vectors cannot be compared.
	Name string
	// Batch is how many texts are worth passing at once, and Parallel how many calls are worth running at once.
	Batch, Parallel int
	// Symmetric says that a text has the same vector for either purpose.
	Symmetric bool
	// InProcess says that a slow call is a busy machine, not an outage.
	InProcess bool
}

// ErrRefused says that the model will not take these texts, though it may take others.
var ErrRefused = errors.New("the input was refused")

// Throttled is a failure after which the provider asked to be left alone for a while.
type Throttled struct {
	Cause error
	Wait  time.Duration
	// Busy says that the provider blamed its load, and so not the texts.
	Busy bool
	// OverQuota says that the provider works, but has had all that it takes from this account for now.
	OverQuota bool
}

func (t Throttled) Error() string { return t.Cause.Error() }
func (t Throttled) Unwrap() error { return t.Cause }

// Prefixes holds, by purpose, the words that a model was trained to find before a text.
type Prefixes [2]string

// PrefixesOf recognises the families of models that need prefixes.
func PrefixesOf(model string) Prefixes {
	name := strings.ToLower(model[strings.LastIndexAny(model, `/\`)+1:])
	switch {
	case strings.HasPrefix(name, "e5-"), strings.HasPrefix(name, "multilingual-e5-"):
		return Prefixes{Document: "passage: ", Query: "query: "}
	case strings.HasPrefix(name, "nomic-embed-text"):
		return Prefixes{Document: "search_document: ", Query: "search_query: "}
	case strings.HasPrefix(name, "gemini-embedding-2"), strings.HasPrefix(name, "embeddinggemma"):
		return Prefixes{Document: "title: none | text: ", Query: "task: search result | query: "}
	}
	return Prefixes{}
}
