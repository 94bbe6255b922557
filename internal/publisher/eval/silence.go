package eval

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
)

const (
	smallSession   = 10
	silenceQueries = 150
)

// Silence has two shares of the queries: those whose brief held the right document when the session
// had it, and those whose brief was empty when it did not.
type Silence struct {
	Kept   float64 `json:"kept"`
	Silent float64 `json:"silent"`
	Asked
}

// Silence asks each query in two small sessions: one with a right document among wrong ones, and one without.
func (r Run) Silence(ctx context.Context) (silence Silence, err error) {
	chance := newChance()
	queries := sample(r.Set.queries, cmp.Or(r.Queries, silenceQueries), chance)
	advance, finish := r.Progress("Asking", len(queries))
	defer finish()
	err = r.inScratch(ctx, func(s *scratch) error {
		ask := func(q query, documents []document) ([]string, error) {
			if err := s.fill(ctx, documents, nil); err != nil {
				return nil, err
			}
			return s.find(ctx, q, r.Options)
		}
		for i, q := range queries {
			right, wrong, ok := r.Set.draw(q, chance)
			if !ok {
				continue
			}
			mixed := slices.Clone(wrong)
			mixed[chance.IntN(len(mixed))] = right
			with, err := ask(q, mixed)
			if err != nil {
				return err
			}
			without, err := ask(q, wrong)
			if err != nil {
				return err
			}
			silence.Queries++
			if slices.Contains(with, right.ID) {
				silence.Kept++
			}
			if len(without) == 0 {
				silence.Silent++
			}
			advance(i + 1)
		}
		silence.Degraded = s.degraded
		return nil
	})
	if err == nil && silence.Queries == 0 {
		err = errors.New("no query has both a relevant document and one that is not: add documents to the corpus")
	}
	silence.Kept /= float64(silence.Queries)
	silence.Silent /= float64(silence.Queries)
	return silence, err
}

// draw returns a query's most relevant document, and up to ten that are not relevant, from the whole corpus.
func (s *Set) draw(q query, chance *rand.Rand) (right document, wrong []document, ok bool) {
	var others []int
	best := 0.0
	for i, d := range s.documents {
		switch grade := q.grades[d.ID]; {
		case grade == 0:
			others = append(others, i)
		case d.group == q.group && grade > best:
			right, best = d, grade
		}
	}
	for _, i := range sample(others, smallSession, chance) {
		wrong = append(wrong, s.documents[i])
	}
	return right, wrong, best > 0 && len(wrong) > 0
}
