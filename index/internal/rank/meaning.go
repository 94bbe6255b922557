package rank

import (
	"math"
	"slices"
)

// Meaning is what an embedder says of a task.
type Meaning struct {
	// Near holds the nearest passages that the query admits, the nearest first. Beyond stands for all others.
	Near   []Near
	Beyond float32
	// Embedded reports whether a passage has a vector. One without is scored by its words alone.
	Embedded func(ordinal uint32) bool
}

// Near is a passage and its similarity to the task: about 0 on another matter, and 1 for the same in other words.
type Near struct {
	Ordinal    uint32
	Similarity float32
}

// nearCandidates is how many passages become candidates by their meaning alone.
const nearCandidates = 20

func (m *Meaning) nearest(wanted int) (ordinals []uint32) {
	if m != nil {
		for _, n := range m.Near[:min(len(m.Near), max(nearCandidates, wanted/2))] {
			ordinals = append(ordinals, n.Ordinal)
		}
	}
	return ordinals
}

func (m *Meaning) similarity(ordinal uint32) float32 {
	if at := slices.IndexFunc(m.Near, func(n Near) bool { return n.Ordinal == ordinal }); at >= 0 {
		return m.Near[at].Similarity
	}
	return m.Beyond
}

// unseenNeighbours pads a small session with passages on other matters.
const unseenNeighbours = 2

// usualSimilarity says how alike the session is anyway: the median outside the nearest document.
func (r *ranking) usualSimilarity() float32 {
	var others []float32
	for _, n := range r.meaning.Near {
		if r.view.Record(n.Ordinal).Document() != r.view.Record(r.meaning.Near[0].Ordinal).Document() {
			others = append(others, n.Similarity)
		}
	}
	count := len(others)
	if count == 0 {
		return 0
	}
	median := (others[(count-1)/2] + others[count/2]) / 2
	return max(median, 0) * float32(count) / float32(count+unseenNeighbours)
}

// similarityAround is the higher similarity of the turns before and after a turn.
func (r *ranking) similarityAround(ordinal uint32) (best float32) {
	for _, offset := range [...]int{-1, 1} {
		if other, ok := r.view.Neighbour(ordinal, offset); ok {
			best = max(best, r.meaning.similarity(other))
		}
	}
	return best
}

// addMeaning gives a hit the model, and the features, of a passage that has a vector. Its meaning adds to the match of
// its words, so that either may be enough.
func (r *ranking) addMeaning(h *Hit, byWords, usual float32) {
	f := h.features
	f[meaning] = r.meaning.similarity(h.Ordinal)
	if len(r.meaning.Near) > 0 {
		f[meaningLead] = f[meaning] - r.meaning.Near[0].Similarity
	}
	byMeaning := matchOf(f[meaning], usual)
	if h.model = documentMeaningModel; r.isTurn(h.Ordinal) {
		h.model, f[meaningAround] = turnMeaningModel, matchOf(r.similarityAround(h.Ordinal), usual)
	}
	f[match], f[noWords] = logMatch(byWords+byMeaning), float32(math.Exp(float64(-6*byWords)))
	switch near := byMeaning+f[meaningAround] > 0; {
	case near && h.held == 0:
		h.Via = "semantic"
	case near:
		h.Via = "hybrid"
	}
}

// matchOf puts a similarity on the scale of a match of words. It counts from a little above what is usual in the
// session, and for less where much is near.
func matchOf(similarity, usual float32) float32 {
	return 1.5 * max(similarity-0.11-float32(0.8*usual), 0) / (1 + float32(3*usual))
}
