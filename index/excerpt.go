package index

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	excerptCharacters = 600
	maxMatchedWords   = 10
)

// bookmark finds a passage again after the lock has been let go, even if its document has grown since.
type bookmark struct {
	key     event.Key
	part    int
	passage uint32
}

func (ix *Index) excerpt(at bookmark, words []queryWord) (e search.Excerpt, err error) {
	err = ix.read(func(s *state) error {
		d := s.find(at.key.Kind, at.key.ID)
		if d == nil || d.records[0].unlisted {
			return search.ErrNotFound
		}
		place, _ := d.recordAt(at.part)
		r := d.records[min(place, len(d.records)-1)]
		if d.Kind == event.KindResult {
			r = d.counting()
		}
		b, err := s.bodyOf(r)
		if err != nil {
			return err
		}

		text, ordinal, start := b.text(), r.first+min(at.passage, r.count-1), uint32(0)
		if ordinal > r.first {
			start = s.passages[ordinal-1].endByte
		}
		e = search.Excerpt{Title: b.Title, Failed: b.Failed, Status: b.Status}
		e.Text, e.Matched = bestWindow(text[start:s.passages[ordinal].endByte], b.heading(), words)
		e.Truncated = len(e.Text) < len(strings.TrimSpace(text)) || len(d.records) > 1 && d.Kind != event.KindResult
		if e.Title == "" && r != d.records[0] && d.Kind != event.KindResult {
			if b, err = s.bodyOf(d.records[0]); err != nil {
				return err
			}
			e.Title = b.Title
		}
		return nil
	})
	return e, err
}

// hit is a place in a text that holds one of the query's words.
type hit struct {
	start, end int
	word       int
}

// bestWindow returns the part of a passage that holds the most of the query, and the query's words that it or
// its heading holds.
func bestWindow(passage, heading string, words []queryWord) (window string, matched []string) {
	analyzer := analyzers.Get().(*analysis.Analyzer)
	defer analyzers.Put(analyzer)
	hits := findHits(analyzer, passage, words)

	held := make([]bool, len(words))
	for _, h := range slices.Concat(hits, findHits(analyzer, heading[:runeStart(heading, maxHeadingBytes)], words)) {
		held[h.word] = true
	}
	for i, w := range words {
		if held[i] && len(matched) < maxMatchedWords {
			if text := strings.ToLower(w.text); !slices.Contains(matched, text) {
				matched = append(matched, text)
			}
		}
	}

	if characters := utf8.RuneCountInString(passage); characters > excerptCharacters {
		size := excerptCharacters * len(passage) / characters
		from, to := densest(hits, words, size*5/6)
		passage = widen(passage, from, to, size)
	}
	return strings.TrimSpace(passage), matched
}

func findHits(analyzer *analysis.Analyzer, text string, words []queryWord) []hit {
	// Most tokens match nothing, and one bit tells so.
	var maybe [16]uint64
	for _, w := range words {
		maybe[w.term/64%16] |= 1 << (w.term % 64)
	}
	tokens, _ := analyzer.Analyze(text, analysis.Other)
	hits := make([]hit, 0, 32)
	for _, token := range tokens {
		if maybe[token.Term/64%16]&(1<<(token.Term%64)) == 0 {
			continue
		}
		if i := slices.IndexFunc(words, func(w queryWord) bool { return w.term == token.Term }); i >= 0 {
			hits = append(hits, hit{start: int(token.Start), end: int(token.End), word: i})
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.start, b.start) })
	return hits
}

// densest returns the shortest stretch of at most size bytes whose different words weigh the most.
// Repeats count for nothing, so that the one line that matters beats a log that says the same again and again.
func densest(hits []hit, words []queryWord, size int) (from, to int) {
	const rounding = 1e-6
	var best, weight float64
	counts, first := make([]int, len(words)), 0
	for last, h := range hits {
		if counts[h.word]++; counts[h.word] == 1 {
			weight += float64(words[h.word].weight)
		}
		for ; first < last && (h.end-hits[first].start > size || counts[hits[first].word] > 1); first++ {
			if counts[hits[first].word]--; counts[hits[first].word] == 0 {
				weight -= float64(words[hits[first].word].weight)
			}
		}
		if start := hits[first].start; weight > best+rounding || weight > best-rounding && h.end-start < to-from {
			best, from, to = weight, start, min(h.end, start+size)
		}
	}
	return from, to
}

// widen grows a stretch to about size bytes, between good places to cut. Most of the room goes to what follows.
func widen(text string, from, to, size int) string {
	room := size - (to - from)
	start := max(0, min(from-room/3, len(text)-size))
	if start > 0 {
		start = firstBoundary(text, start, from)
	}
	if start+size >= len(text) {
		return text[start:]
	}
	return text[start:lastBoundary(text, max(to, start+size*2/3), start+size)]
}
