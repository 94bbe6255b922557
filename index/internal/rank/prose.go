package rank

import (
	"context"

	"github.com/taskbrief/taskbrief/index/internal/store"
)

// minCandidates is the least number of documents that are scored.
const minCandidates = 24

// prose is the candidates in one field other than code.
type prose struct {
	*weighed
	candidates []candidate
	timeliness func(ordinal uint32) float32
}

// findProse takes the best passages by BM25, those nearest in meaning, and the turns next to either.
func (r *ranking) findProse(ctx context.Context, field store.Field) (p prose, err error) {
	if r.query.Limit <= 0 || r.view.Population(field).Passages == 0 {
		return p, nil
	}
	if p.weighed, err = r.weigh(ctx, field); err != nil {
		return p, err
	}
	defer r.clearTallies()
	wanted := max(minCandidates, min(r.query.Limit, int(p.passages)))
	contenders, err := r.tallyTerms(ctx, p.weighed, wanted)
	if err != nil {
		return p, err
	}
	p.timeliness = r.timeliness(contenders)
	p.candidates = r.bestPassages(contenders, wanted, p.timeliness)
	r.addCandidates(&p, r.meaning.nearest(wanted))
	r.addCandidates(&p, r.adjacentTurns(p.candidates))
	return p, nil
}

func (r *ranking) addCandidates(p *prose, ordinals []uint32) {
	if len(ordinals) == 0 {
		return
	}
	known := make(map[uint32]bool, len(p.candidates)+len(ordinals))
	for _, c := range p.candidates {
		known[c.ordinal] = true
	}
	for _, ordinal := range ordinals {
		if !known[ordinal] && p.lengths[ordinal] > 0 && r.view.Record(ordinal).Field() == p.field && r.Admits(r.view.Record(ordinal).Document()) {
			known[ordinal], p.candidates = true, append(p.candidates, p.tallyOf(ordinal))
		}
	}
}
