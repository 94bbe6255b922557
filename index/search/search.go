// Package search is what the enrich and index packages say to each other. It depends on neither.
package search

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ErrNotFound says that the session holds no such document.
var ErrNotFound = errors.New("no such document")

// Searcher reads one session's documents. It is safe for concurrent use.
//
// Reading text costs more than ranking, so a search returns none: ask for it only for the matches that may be shown.
// A method that takes a match returns [ErrNotFound] if its document has gone since the search.
type Searcher interface {
	// Search ranks the session's documents against a query.
	Search(ctx context.Context, query Query) (Found, error)
	// Excerpt reads the part of a match that best fits its words.
	Excerpt(ctx context.Context, match Match) (Excerpt, error)
	// Later finds the few later documents within a query's bounds that name a match or reword it, the likeliest first.
	Later(ctx context.Context, query Query, match Match) ([]Match, error)
	// Exchange reads the turns within a query's bounds around a matched message, in order, with the message itself.
	Exchange(ctx context.Context, query Query, match Match) ([]Turn, error)
	// Stretches reads a matched segment. Of a long one it reads the summary, and only the messages around the best passages,
	// which hold each of the match's words that the segment has. A message without content stands for those left out.
	Stretches(ctx context.Context, match Match) (event.Document, error)

	// Pinned returns up to query.Limit pinned documents that hold at query.AsOf and pass its Exclude and its tags, newest
	// first. Each excerpt is the start of its document, of at least query.ExcerptBytes. With query.Barred, the other pinned
	// documents are among them, each with a Reason and no excerpt.
	Pinned(ctx context.Context, query Query) ([]Pinned, error)
	// Get returns a whole document, or [ErrNotFound]. Of a task's results it returns the one that counts.
	Get(ctx context.Context, key event.Key) (event.Document, error)
	// Failures returns a task's failed results, oldest first.
	Failures(ctx context.Context, taskID string) ([]event.Document, error)
	// List returns the sorted ids of the documents of one kind that are not superseded, and have not expired by a time.
	List(ctx context.Context, kind string, asOf time.Time) ([]string, error)
}

// Query is a task's text, and the bounds of a search.
type Query struct {
	// Subject weighs more than Body.
	Subject string
	Body    string
	// Recent is only mined for exact terms.
	Recent []string
	// Deliberate marks a search that someone typed: its words count however common they are. Without it, a task such as
	// "continue" finds nothing.
	Deliberate bool
	// Kinds narrows the search. Default: every kind but segments.
	Kinds      []string
	PathPrefix string
	// Segments, unless nil, has the ids of the only segments to find.
	Segments []string
	// Tags keeps only documents with one of them, and ExcludeTags leaves out those with one. Case does not matter.
	Tags, ExcludeTags []string
	// Since and Until bound the documents' times, and include their ends. Default: no bounds.
	Since, Until time.Time
	// AsOf leaves out the documents that have expired by then. Default: none has.
	AsOf time.Time
	// Barred asks for [Found.Barred], and Signals for each [Match.Signals].
	Barred, Signals bool
	// WhyNot asks for [Found.Asked]. A key without a kind stands for every kind.
	WhyNot []event.Key
	// Exclude names documents to leave out. A key without a kind stands for every kind.
	Exclude []event.Key
	// Limit bounds the ranked matches, and ExactLimit the exact ones.
	Limit      int
	ExactLimit int
	// CodeLimit gives code a bound of its own, so that it does not count towards Limit. Default: none.
	CodeLimit int
	// Places asks for [Found.Places].
	Places bool
	// MinScore bounds the ranked matches from below.
	MinScore float64
	// ExcerptBytes is about the size of the excerpt of a sure match. A weaker match gets less. Default: 800.
	ExcerptBytes int
}

// There are at most MaxPlaces places, in at most MaxPlaceFiles files.
const (
	MaxPlaces     = 10
	MaxPlaceFiles = 5
)

// Found is the outcome of a search.
type Found struct {
	// Ranked is best first, and its scores never rise.
	Ranked []Match
	// Exact holds the documents that the query names, and those that share an error code or a hash with it, or a
	// distinctive term with Recent. Ranked may hold them too.
	Exact []Match
	// Places holds the likeliest declarations of the likeliest files, best first, whatever the query's MinScore.
	Places []Match
	// Barred holds the best of what would have matched, but is superseded, has expired or fails a bound of the query.
	Barred []Match
	// Asked holds a match for each document of [Query.WhyNot] that the session has, whatever its score. A barred one has its Reason.
	Asked []Match
	// Subject holds the signals by which a short task was judged to name a subject or not, if the query asks for signals.
	Subject []event.Signal
	// Warnings is not empty when part of the search failed and the rest did not.
	Warnings []event.Warning
}

// Match is a document, or a declaration in a source file, that a query found.
type Match struct {
	event.Key
	// Score says how likely the match is to help, from 0 to 1.
	Score float64
	// Via is keyword, semantic, hybrid, exact, link or pinned.
	Via string
	// Supersedes names the documents that it has overruled. The first may be the one that the query matched.
	Supersedes []string
	// Reason says why a match is barred: superseded, expired, or the name of the option.
	Reason string
	// Rewords marks a later match that does not name the earlier one, but seems to have nearly its words.
	Rewords bool
	// Finished marks the definition of a task that has a result. It is found only if Kinds leaves results out.
	Finished bool
	// Manual marks a section of a source tree's docs.
	Manual bool
	// Signals says how the score came about, if the query asked.
	Signals []event.Signal

	// Part and Passage say where in the document the match is: its first part's number, and which passage from there on.
	Part, Passage int
	// Words holds the words that it was ranked by, the heaviest first. Matches share it, so it must not be changed.
	Words []Word
	// Held says which of Words the passage holds.
	Held WordSet
	// ExcerptBytes is about the size of its excerpt.
	ExcerptBytes int
}

// LogOdds returns what the effects of a score's signals add up to.
func LogOdds(score float64) float64 {
	const margin = 1e-12 // JSON has no infinity
	score = min(max(score, margin), 1-margin)
	return math.Log(score / (1 - score))
}

const maxMatchedWords = 10

// Matched lists the query's words that the match holds, the most telling first.
func (m *Match) Matched() (spelled []string) {
	for i, word := range m.Words[:min(len(m.Words), lastWordBit)] {
		if m.Held&WordBit(i) == 0 || len(spelled) == maxMatchedWords {
			continue
		}
		if text := strings.ToLower(word.Text); !slices.Contains(spelled, text) {
			spelled = append(spelled, text)
		}
	}
	return spelled
}

// Word is a word of a query, with the term under which it is indexed.
type Word struct {
	Text   string
	Term   analysis.Term
	Weight float32
}

// WordSet has one bit for each of the first words of a list, and the last bit for all the rest.
type WordSet uint32

const lastWordBit = 31

// WordBit returns the bit of a list's i-th word.
func WordBit(i int) WordSet { return 1 << min(i, lastWordBit) }

// Pinned is a document that every task gets.
type Pinned struct {
	Match
	Excerpt Excerpt
}

// Turn is an excerpt of a message in a conversation.
type Turn struct {
	ID, Role, Text string
	// Generated marks a model's or a tool's turn.
	Generated bool
}

// Excerpt is the part of a document to show for a match.
type Excerpt struct {
	// Title may be empty. For a result it is its task's subject.
	Title string
	Text  string
	// Truncated says that the document holds more than Text.
	Truncated bool
	Time      time.Time
	// Seq is the sequence of the last event that changed its document.
	Seq uint64
	// Role is a message's.
	Role string
	// Task, Files, Gone, Failed and Status describe a result. Task is an excerpt of its task's description, and Gone holds
	// those of its files that the session's source tree no longer has.
	Task   string
	Files  []string
	Gone   []string
	Failed bool
	Status string
	// Reopened marks a result whose task has since been published with a higher attempt. Title and Task may be that one's.
	Reopened bool
	// StartLine and EndLine, from 1, place Text in a file.
	StartLine int
	EndLine   int
	// Declaration is what a source file's Text is, or is a part of. CutBefore and CutAfter say where it holds more.
	Declaration         chunk.Declaration
	CutBefore, CutAfter bool
	// Matched lists the query's words that the match holds, the most telling first.
	Matched []string
}
