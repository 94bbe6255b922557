package store

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// sketch is a SimHash of a note's terms: the more terms two notes share, the fewer bits differ. It finds the correction
// of a rule, which may differ from the rule in the very word that a task asks for.
type sketch uint64

const (
	// A note of more terms than maxSketchTerms is no single rule or fact.
	minSketchTerms = 3
	maxSketchTerms = 120
	// maxSketchDistance is about that of two notes of five words, of which one differs.
	maxSketchDistance = 18
	// sketchReach bounds the later notes that are compared, so that a hit costs the same in a session of any size.
	sketchReach = 10_000
)

type sketched struct {
	sketch  sketch
	ordinal uint32
}

// IsNote reports the kinds in which people write down what holds.
func IsNote(kind string) bool {
	return kind == event.KindKnowledge || kind == event.KindContext || kind == event.KindLearning
}

func sketchOf(tokens []analysis.Token) (s sketch) {
	if len(tokens) < minSketchTerms || len(tokens) > maxSketchTerms {
		return 0
	}
	var ones [64]uint8
	for _, token := range tokens {
		hash := rand.NewPCG(uint64(token.Term), 0).Uint64()
		for bit := range ones {
			ones[bit] += uint8(hash >> bit & 1)
		}
	}
	for bit, count := range ones {
		if 2*int(count) > len(tokens) {
			s |= 1 << bit
		}
	}
	return s
}

func (c *catalog) addSketch(r *Record) {
	if r.sketch == 0 {
		return
	}
	if len(c.sketches) > 2*c.records {
		c.sketches = slices.DeleteFunc(c.sketches, func(s sketched) bool { return c.lengths[s.ordinal] == 0 })
	}
	c.sketches = append(c.sketches, sketched{r.sketch, r.first})
}

// Lookalikes returns the other short notes that seem to have nearly the words of a record, among the newest notes. Where
// there are more than limit, they were written from a template, and it returns none.
func (v View) Lookalikes(r *Record, limit int) (ordinals []uint32) {
	if r.sketch == 0 {
		return nil
	}
	compared := 0
	for _, other := range slices.Backward(v.s.sketches) {
		if v.s.lengths[other.ordinal] == 0 {
			continue
		}
		if bits.OnesCount64(uint64(r.sketch^other.sketch)) <= maxSketchDistance && other.ordinal != r.first {
			ordinals = append(ordinals, other.ordinal)
		}
		if compared++; compared == sketchReach || len(ordinals) > limit {
			break
		}
	}
	if len(ordinals) > limit {
		return nil
	}
	return ordinals
}
