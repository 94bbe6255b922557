package rank

import (
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// neighbour is a passage so many places away, and the share of its terms' strength that counts for this one.
type neighbour struct {
	offset int
	share  float32
}

var (
	turnNeighbours    = []neighbour{{-1, 0.55}, {-2, 0.3}, {1, 0.4}, {2, 0.2}}
	passageNeighbours = []neighbour{{-1, 0.2}, {1, 0.2}}
)

// repeatShare is what a neighbour's term is still worth where the passage has it too.
const repeatShare = 0.3

func (r *ranking) isTurn(ordinal uint32) bool {
	return r.view.Record(ordinal).Document().Kind == event.KindMessage
}

// adjacentTurns returns the turns next to those among the candidates: an answer rarely repeats its question's words.
func (r *ranking) adjacentTurns(candidates []candidate) (ordinals []uint32) {
	for _, c := range candidates {
		if r.isTurn(c.ordinal) {
			for _, offset := range [...]int{-1, 1} {
				if ordinal, ok := r.view.Neighbour(c.ordinal, offset); ok {
					ordinals = append(ordinals, ordinal)
				}
			}
		}
	}
	return ordinals
}

// fromNeighbours is the BM25 that a passage gains from the turns or passages around it.
func (r *ranking) fromNeighbours(w *weighed, ordinal uint32) (gain float32) {
	wanted := passageNeighbours
	if r.isTurn(ordinal) {
		wanted = turnNeighbours
	}
	var (
		ordinals [4]uint32
		shares   = make([]float32, 0, len(ordinals))
	)
	for _, n := range wanted {
		if other, ok := r.view.Neighbour(ordinal, n.offset); ok {
			ordinals[len(shares)], shares = other, append(shares, n.share)
		}
	}
	if len(shares) == 0 {
		return 0
	}
	for _, t := range w.terms {
		var near float32
		for i, share := range shares {
			near = max(near, share*w.strength(t.postings.In(ordinals[i])))
		}
		if near > 0 {
			own := w.strength(t.postings.In(ordinal))
			gain += float32(t.weight * (max(near-own, 0) + float32(repeatShare*min(near, own))))
		}
	}
	return gain
}
