package store

import (
	"math"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Field is a place where a term may stand. Each field has its own postings.
type Field analysis.Term

// The fields. Their values only keep their terms apart.
const (
	// Prose holds the words of the session's history: everything but a source tree.
	Prose Field = 0
	// Manual holds the words of a source tree's docs, and Code those of its code.
	Manual Field = 0x6a09e667f3bc
	Code   Field = 0x3c6ef372fe94
	// Defined holds the words of the names that a chunk of code defines, Parent those of the type that it is a member of,
	// and Path those of its file's path. Their count is how much of the name the word is, up to [MaxCount].
	Defined Field = 0x5bd1e9955bd1
	Parent  Field = 0x9b05688c2b3e
	Path    Field = 0x27d4eb2f1656
	// Line holds each part of a report that may be a form's as one term: see [analysis.FormParts] and [analysis.Opening].
	Line Field = 0x510e527fade6
	// ID holds a document's id, if it could not be mistaken for a word: see [analysis.Analyzer.IDTerm].
	ID Field = 0x1f83d9abfb41
)

// fieldOf returns the field that holds a record's words. The record of a decision is history, wherever it is kept.
func fieldOf(key event.Key, r *Record) Field {
	switch {
	case key.Kind == event.KindCode:
		return Code
	case r.role != 0 && !filekind.IsDecision(key.ID):
		return Manual
	default:
		return Prose
	}
}

func (f Field) of(term analysis.Term) analysis.Term { return term ^ analysis.Term(f) }

// ForeignMark is a term of every passage that is not in English. Its postings tell the session's language.
const ForeignMark analysis.Term = 0

// termCount is a term and its count in one number, so that sorting groups the repeats of a term.
type termCount uint64

func newTermCount(term analysis.Term, count int) termCount {
	return termCount(term)<<8 | termCount(min(count, MaxCount))
}

func (c termCount) term() analysis.Term { return analysis.Term(c >> 8) }

// count may have inTitle set.
func (c termCount) count() uint8 { return uint8(c) }

// counter collects a passage's terms.
type counter struct {
	field  Field
	counts []termCount
	// words and titleWords add up the tokens' weights, and tokens counts them.
	words, titleWords, tokens float32
}

func (c *counter) add(tokens []analysis.Token, repeats int) {
	for _, token := range tokens {
		c.counts = append(c.counts, newTermCount(c.field.of(token.Term), repeats))
		c.words += float32(token.Weight * float32(repeats))
	}
	c.tokens += float32(len(tokens) * repeats)
}

// markTitle notes that tokens, which have been added, are the title's.
func (c *counter) markTitle(tokens []analysis.Token) {
	for _, token := range tokens {
		c.counts = append(c.counts, newTermCount(c.field.of(token.Term), 0)|inTitle)
		c.titleWords += token.Weight
	}
}

// The scales on which an extent's bytes hold their numbers.
const (
	normRootSteps = 32
	titleSteps    = 4
)

// Damped is the weight of a term that a text holds so many times, in the text's vector.
var Damped = func() (weights [MaxCount + 1]float32) {
	for count := 1; count <= MaxCount; count++ {
		weights[count] = 1 + float32(math.Log(float64(count)))
	}
	return weights
}()

// finish returns each term once, and the passage's measures.
func (c *counter) finish(endByte int) ([]termCount, extent) {
	slices.Sort(c.counts)
	summed := c.counts[:0]
	for _, next := range c.counts {
		if last := len(summed) - 1; last >= 0 && summed[last].term() == next.term() {
			summed[last] = newTermCount(next.term(), int(summed[last]&MaxCount+next&MaxCount)) | (summed[last]|next)&inTitle
		} else {
			summed = append(summed, next)
		}
	}
	var squares float32
	for _, term := range summed {
		squares += float32(Damped[term&MaxCount] * Damped[term&MaxCount])
	}
	norm := math.Sqrt(float64(squares * c.words / max(c.tokens, 1)))
	return summed, extent{
		endByte:    uint32(endByte),
		length:     uint16(min(math.Ceil(float64(c.words)), math.MaxUint16)),
		norm:       uint8(min(math.Ceil(math.Sqrt(norm)*normRootSteps), math.MaxUint8)),
		titleWords: uint8(min(math.Ceil(float64(c.titleWords)*titleSteps), math.MaxUint8)),
	}
}
