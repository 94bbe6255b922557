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

// Near is a passage near the task.
type Near struct {
	Ordinal uint32
	// Similarity is about 0 on another matter, and 1 for the same in other words.
	Similarity float32
	// Contrast is the cosine with the task, apart from what the near passages have in common.
	Contrast float32
}

// farContrast is that of a passage that is not among the near ones.
const farContrast = -0.15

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

func (m *Meaning) of(ordinal uint32) Near {
	if at := slices.IndexFunc(m.Near, func(n Near) bool { return n.Ordinal == ordinal }); at >= 0 {
		return m.Near[at]
	}
	return Near{Ordinal: ordinal, Similarity: m.Beyond, Contrast: farContrast}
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
			best = max(best, r.meaning.of(other).Similarity)
		}
	}
	return best
}

// surroundings is what the meaning of all candidates is set against.
type surroundings struct {
	usual, bestContrast float32
	// standIn is how far meaning counts as a match of words. A ticket in a large session shares words with whatever
	// helps it, and is similar to much that does not. A short task, or one in a small session, may share none.
	standIn float32
}

func (r *ranking) surroundings(w *weighed) surroundings {
	s := surroundings{usual: r.usualSimilarity(), bestContrast: farContrast, standIn: 1.3 * max(1-float32(2*w.ticketness()*(1-w.smallness())), 0)}
	for _, n := range r.meaning.Near {
		s.bestContrast = max(s.bestContrast, n.Contrast)
	}
	return s
}

// addMeaning gives a hit the model, and the features, of a passage that has a vector.
func (r *ranking) addMeaning(h *Hit, byWords float32, around surroundings) {
	f, own := h.features, r.meaning.of(h.Ordinal)
	f[meaning], f[contrast], f[bestContrast] = own.Similarity-around.usual, own.Contrast, around.bestContrast
	byMeaning := matchOf(own.Similarity, around.usual)
	h.model = documentMeaningModel
	if r.isTurn(h.Ordinal) {
		// A turn has few words to match, and an answer often takes its subject from the turn beside it.
		h.model, byMeaning = turnMeaningModel, float32(2*byMeaning)+matchOf(r.similarityAround(h.Ordinal), around.usual)
	}
	f[match], f[noWords] = logMatch(byWords+float32(around.standIn*byMeaning)), float32(math.Exp(float64(-6*byWords)))
	switch near := byMeaning > 0; {
	case near && h.Held == 0:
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
