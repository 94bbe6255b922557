package index

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/taskbrief/taskbrief/internal/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// body is a record's text and details. Once drafted, it never changes.
type body struct {
	event.Document
	// PartStarts holds the offsets in Content at which the second and later parts begin.
	PartStarts []int `json:"part_starts,omitempty"`
	// OwnTitle marks a result that named its own subject.
	OwnTitle bool `json:"own_title,omitempty"`
	// outlines has one outline a passage.
	outlines []outline
}

// A record's heading is indexed with each of its passages, headingRepeats times, up to maxHeadingBytes.
const (
	headingRepeats  = 2
	maxHeadingBytes = 512
)

// heading is what names the record: its title, its tags, and the id where that is a file's name.
func (b *body) heading() string {
	names := append([]string{b.Title, b.Tool}, b.Tags...)
	if isFile(b.Kind, b.Source) || b.Kind == event.KindLearning {
		names = append(names, b.ID)
	}
	return joinParagraphs(names...)
}

// text is what is cut into passages. It starts with a heading that is too long to repeat.
func (b *body) text() string {
	if isFile(b.Kind, b.Source) {
		return b.Content // its lines must stay where they are
	}
	var paragraphs []string
	if heading := b.heading(); len(heading) > maxHeadingBytes {
		paragraphs = append(paragraphs, heading)
	}
	paragraphs = append(paragraphs, b.Summary)
	for _, m := range b.Messages {
		paragraphs = append(paragraphs, m.Content)
	}
	return joinParagraphs(append(paragraphs, b.Content)...)
}

func (b *body) bytes() int {
	const bodyBytes, itemBytes = 400, 32
	size := bodyBytes + len(b.Title) + len(b.Summary) + len(b.Content) + 8*len(b.PartStarts)
	for _, m := range b.Messages {
		size += itemBytes + len(m.Role) + len(m.Content)
	}
	for _, o := range b.outlines {
		size += itemBytes + len(o)
	}
	for _, tag := range b.Tags {
		size += itemBytes + len(tag)
	}
	return size
}

// draft is an analysed record that has no ordinals yet.
type draft struct {
	entry
	// terms holds each passage's terms.
	terms [][]termCount
}

// termCount is a term and its count in one number, so that sorting groups the repeats of a term.
type termCount uint64

func newTermCount(term analysis.Term, count int) termCount {
	return termCount(term)<<8 | termCount(min(count, maxCount))
}

func (c termCount) term() analysis.Term { return analysis.Term(c >> 8) }
func (c termCount) count() uint8        { return uint8(c) }

// foreignMark is a term of every passage that is not in English. Its count tells the session's language.
const foreignMark analysis.Term = 0

var analyzers = sync.Pool{New: func() any { return new(analysis.Analyzer) }}

func newDraft(b *body) draft {
	r := &record{
		body: b, seq: b.Seq, unixMicro: b.Time.UnixMicro(),
		firstPart: b.Part, lastPart: b.Part + len(b.PartStarts), attempt: b.Attempt, failed: b.Failed,
	}
	d := draft{entry: entry{key: event.Key{Kind: b.Kind, ID: b.ID}, thread: b.Thread, place: b.Seq, record: r}}
	analyzer := analyzers.Get().(*analysis.Analyzer)
	defer analyzers.Put(analyzer)
	if r.from, r.file = newProvenance(b.Source, b.Hash), newFile(d.key, b.Source); r.file != nil {
		d.addChunks(b, analyzer)
		return d
	}

	text, heading, start := b.text(), b.heading(), 0
	heading, b.outlines = heading[:runeStart(heading, maxHeadingBytes)], nil
	for _, end := range passageEnds(text) {
		// A text that shows no language gets the terms of every reading, so that any query can find it.
		tokens, language := analyzer.Analyze(text[start:end], analysis.Other)
		counts, words := appendCounts(make([]termCount, 0, len(tokens)+16), tokens, 1)
		b.outlines = append(b.outlines, newOutline(text[start:end], tokens))
		tokens, headingLanguage := analyzer.Analyze(heading, language)
		counts, headingWords := appendCounts(counts, tokens, headingRepeats)
		if strings.TrimSpace(text) == "" {
			language = headingLanguage
		}
		if language != analysis.English {
			counts = append(counts, newTermCount(foreignMark, 1))
		}
		d.terms = append(d.terms, sumRepeats(counts))
		length := min(math.Ceil(float64(words+headingWords)), math.MaxUint16)
		d.extents = append(d.extents, extent{endByte: uint32(end), length: uint16(length)})
		start = end
	}
	r.count = uint32(len(d.extents))
	return d
}

func appendCounts(counts []termCount, tokens []analysis.Token, repeats int) (_ []termCount, words float32) {
	for _, token := range tokens {
		counts = append(counts, newTermCount(token.Term, repeats))
		words += token.Weight
	}
	return counts, words * float32(repeats)
}

func sumRepeats(counts []termCount) []termCount {
	slices.Sort(counts)
	summed := counts[:0]
	for _, c := range counts {
		if last := len(summed) - 1; last >= 0 && summed[last].term() == c.term() {
			summed[last] = newTermCount(c.term(), int(summed[last].count())+int(c.count()))
		} else {
			summed = append(summed, c)
		}
	}
	return summed
}
