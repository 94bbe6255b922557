package index

import (
	"encoding/binary"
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

func (ix *Index) excerpt(at bookmark, words []queryWord, held wordSet) (e search.Excerpt, err error) {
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

		if r.file != nil {
			e, err = s.chunkExcerpt(r, b, r.first+min(at.passage, r.count-1))
			e.Matched = spell(words, held)
			return err
		}
		text, ordinal, start := b.text(), r.first+min(at.passage, r.count-1), uint32(0)
		if ordinal > r.first {
			start = s.passages[ordinal-1].endByte
		}
		e = search.Excerpt{Title: b.Title, Failed: b.Failed, Status: b.Status, Matched: spell(words, held)}
		e.Text = bestWindow(text[start:s.passages[ordinal].endByte], b.outlines[ordinal-r.first], words)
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

// spell lists the words of a set, the most telling first.
func spell(words []queryWord, set wordSet) (spelled []string) {
	for i, w := range words[:min(len(words), lastWordBit)] {
		if set&wordBit(i) != 0 && len(spelled) < maxMatchedWords {
			if text := strings.ToLower(w.text); !slices.Contains(spelled, text) {
				spelled = append(spelled, text)
			}
		}
	}
	return spelled
}

// outline says where a passage's terms are, so that an excerpt need not analyse it again. Each token takes four
// bytes: its offset, and enough of its term that a mix-up is rare. One would only shift the window.
type outline []byte

const (
	offsetBits      = 12
	outlineTermMask = 1<<(32-offsetBits) - 1
	// This fails to compile if a passage's offsets outgrow their bits.
	_ = uint(1<<offsetBits - maxPassageBytes)
)

// newOutline returns nil for a passage that is shown whole.
func newOutline(passage string, tokens []analysis.Token) outline {
	if utf8.RuneCountInString(passage) <= excerptCharacters {
		return nil
	}
	o := make(outline, 0, 4*len(tokens))
	for _, token := range tokens {
		o = binary.LittleEndian.AppendUint32(o, uint32(token.Term)<<offsetBits|uint32(token.Start))
	}
	return o
}

// hit is a place in a passage that holds one of the query's words.
type hit struct {
	start, end int
	word       int
}

// hits takes each word to be as long as the query's, which is near enough to place a window.
func (o outline) hits(passage string, words []queryWord) []hit {
	// Most tokens match nothing, and one bit tells so.
	var maybe [16]uint64
	for _, w := range words {
		maybe[w.term/64%16] |= 1 << (w.term % 64)
	}
	hits, start := make([]hit, 0, 32), 0
	for ; len(o) >= 4; o = o[4:] {
		token := binary.LittleEndian.Uint32(o)
		term := analysis.Term(token >> offsetBits)
		if maybe[term/64%16]&(1<<(term%64)) == 0 {
			continue
		}
		if i := slices.IndexFunc(words, func(w queryWord) bool { return w.term&outlineTermMask == term }); i >= 0 {
			start = max(start, int(token%(1<<offsetBits)))
			hits = append(hits, hit{start: start, end: min(start+len(words[i].text), len(passage)), word: i})
		}
	}
	return hits
}

// bestWindow returns the part of a passage that holds the most of the query.
func bestWindow(passage string, o outline, words []queryWord) string {
	if characters := utf8.RuneCountInString(passage); characters > excerptCharacters {
		size := excerptCharacters * len(passage) / characters
		from, to := densest(o.hits(passage, words), words, size*5/6)
		passage = widen(passage, from, to, size)
	}
	return strings.TrimSpace(passage)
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
