// Package search is what the enrich and index packages say to each other. It depends on neither.
package search

import (
	"context"
	"errors"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ErrNotFound says that the session holds no such document.
var ErrNotFound = errors.New("no such document")

// Searcher reads one session's documents. It is safe for concurrent use.
type Searcher interface {
	// Search ranks the session's documents against a query.
	Search(ctx context.Context, query Query) (Found, error)
	// Get returns a whole document, or [ErrNotFound]. Of a task's results it returns the one that counts.
	Get(ctx context.Context, key event.Key) (event.Document, error)
	// Failures returns a task's failed results, oldest first.
	Failures(ctx context.Context, taskID string) ([]event.Document, error)
	// List returns the ids of the documents of one kind, sorted.
	List(ctx context.Context, kind string) ([]string, error)
}

// Query is a task's text, and the bounds of a search.
type Query struct {
	// Subject weighs more than Body.
	Subject string
	Body    string
	// Recent is only mined for exact terms.
	Recent []string
	// Kinds narrows the search. Default: every kind but segments.
	Kinds      []string
	PathPrefix string
	// Exclude names documents to leave out. A key without a kind stands for every kind.
	Exclude []event.Key
	// Limit bounds the ranked matches, and ExactLimit the exact ones.
	Limit      int
	ExactLimit int
	// MinScore bounds the ranked matches from below.
	MinScore float64
}

// Found is the outcome of a search.
type Found struct {
	// Ranked is best first, and its scores never rise.
	Ranked []Match
	// Exact holds documents with a distinctive path, error code or identifier of the query. Ranked may hold them too.
	Exact []Match
	// Warnings is not empty when part of the search failed and the rest did not.
	Warnings []event.Warning
}

// Match is a document, or a chunk of code, that a query found.
type Match struct {
	event.Key
	// Score runs from 0 to 1, and is comparable between sessions.
	Score float64
	// Via is keyword, semantic, hybrid or exact.
	Via string
	// Finished marks the definition of a task that has a result.
	Finished bool
	// Excerpt reads the part that best matches the query. Reading costs more than ranking, so call it only for
	// the matches that may be shown. It returns [ErrNotFound] if the document has gone since the search.
	Excerpt func(ctx context.Context) (Excerpt, error)
}

// Excerpt is the part of a document to show for a match.
type Excerpt struct {
	// Title may be empty. For a result it is its task's subject.
	Title string
	Text  string
	// Truncated says that the document holds more than Text.
	Truncated bool
	// Failed and Status describe a result.
	Failed bool
	Status string
	// StartLine and EndLine, from 1, place a chunk of code.
	StartLine int
	EndLine   int
	// Matched lists the query's words that the match holds, the most telling first.
	Matched []string
}
