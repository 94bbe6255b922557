package rank

import (
	"cmp"
	"maps"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
)

// BestPassages returns those passages of a document that hold the most of some words, and for each word the best that
// holds it, in order.
func BestPassages(view store.View, words []search.Word, d *store.Document, wanted int) ([]uint32, error) {
	weights, holders := map[uint32]float32{}, make([][]uint32, len(words))
	for i, word := range words {
		postings, err := view.Postings(store.Prose, word.Term)
		if err != nil {
			return nil, err
		}
		for p := range postings.All() {
			if view.Record(p.Ordinal()).Document() == d {
				weights[p.Ordinal()] += word.Weight
				holders[i] = append(holders[i], p.Ordinal())
			}
		}
	}
	bestFirst := func(a, b uint32) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(b, a)) }
	best := slices.SortedFunc(maps.Keys(weights), bestFirst)
	best = best[:min(len(best), wanted)]
	for _, ordinals := range holders {
		if len(ordinals) > 0 {
			best = append(best, slices.MinFunc(ordinals, bestFirst))
		}
	}
	slices.Sort(best)
	return slices.Compact(best), nil
}
