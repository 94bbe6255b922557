package eval

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	depth = 10
	// codeDepth leaves room for several chunks of one file, which count as one document.
	codeDepth = 3 * depth
	// ampleTokens keeps the budget from cutting the ranking short.
	ampleTokens = 60_000
)

// Ranking has the means over the queries.
type Ranking struct {
	NDCG   float64 `json:"ndcg_at_10"`
	Recall float64 `json:"recall_at_10"`
	Asked
}

// Rank measures the order of the first ten hits. Unless the options say otherwise, no score is too low.
func (r Run) Rank(ctx context.Context) (ranking Ranking, err error) {
	queries, documents := map[string][]query{}, map[string][]document{}
	for _, q := range sample(r.Set.queries, r.Queries, newChance()) {
		queries[q.group] = append(queries[q.group], q)
		ranking.Queries++
	}
	for _, d := range r.Set.documents {
		documents[d.group] = append(documents[d.group], d)
	}
	err = r.inScratch(ctx, func(s *scratch) error {
		for _, group := range slices.Sorted(maps.Keys(queries)) {
			if err := r.rankGroup(ctx, s, documents[group], queries[group], &ranking); err != nil {
				return err
			}
		}
		ranking.Degraded = s.degraded
		return nil
	})
	ranking.NDCG /= float64(ranking.Queries)
	ranking.Recall /= float64(ranking.Queries)
	return ranking, err
}

func (r Run) rankGroup(ctx context.Context, s *scratch, documents []document, queries []query, sums *Ranking) error {
	advance, finish := r.Progress("Loading", len(documents)+1)
	err := s.fill(ctx, documents, advance)
	finish()
	if err != nil {
		return err
	}
	options := r.Options
	if options.Preset == "" {
		hits := depth
		if slices.ContainsFunc(documents, func(d document) bool { return d.Kind == event.KindCode }) {
			hits = codeDepth
		}
		options.MaxResults, options.MinScore = cmp.Or(options.MaxResults, &hits), cmp.Or(options.MinScore, new(0.0))
	}
	options.TokenBudget = cmp.Or(options.TokenBudget, new(ampleTokens))

	advance, finish = r.Progress("Asking", len(queries))
	defer finish()
	for i, q := range queries {
		found, err := s.find(ctx, q, options)
		if err != nil {
			return err
		}
		ndcg, recall := score(found, q.grades)
		sums.NDCG += ndcg
		sums.Recall += recall
		advance(i + 1)
	}
	return nil
}

// score returns nDCG and recall at depth. A document's gain is its grade.
func score(found []string, grades map[string]float64) (ndcg, recall float64) {
	var gains []float64
	for _, id := range found[:min(len(found), depth)] {
		gains = append(gains, grades[id])
		if grades[id] > 0 {
			recall++
		}
	}
	ideal := slices.Sorted(maps.Values(grades))
	slices.Reverse(ideal)
	return discounted(gains) / discounted(ideal[:min(len(ideal), depth)]), recall / float64(len(grades))
}

func discounted(gains []float64) (sum float64) {
	for i, gain := range gains {
		sum += gain / math.Log2(float64(i+2))
	}
	return sum
}

// newChance is seeded, so that two runs draw the same samples.
func newChance() *rand.Rand { return rand.New(rand.NewPCG(1, 1)) }

// sample draws n items, or returns all if n is 0 or there are no more.
func sample[T any](items []T, n int, chance *rand.Rand) []T {
	if n == 0 || n >= len(items) {
		return items
	}
	drawn := make([]T, n)
	for i, at := range chance.Perm(len(items))[:n] {
		drawn[i] = items[at]
	}
	return drawn
}
