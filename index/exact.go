package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/internal/analysis"
)

const (
	// maxDistinctive bounds the codes taken from the task, and again the terms from the recent turns.
	maxDistinctive = 32
	maxTaskNames   = 12
	// maxRecentBytes bounds the recent text that is mined, from the newest turn back.
	maxRecentBytes = 32 << 10
	// A term in more documents than both of these allow is the session's everyday vocabulary.
	maxExactDocuments = 8
	maxExactShare     = 0.01
)

// exactTermsOf picks a task's distinctive terms. A stack trace or a build log names dozens of files and functions, and
// some unrelated document will share one. So only the first few names count, those in prose before those pasted.
func exactTermsOf(terms []*queryTerm) (picked []queryTerm) {
	var names []*queryTerm
	for _, t := range terms {
		if t.distinction == analysis.Code && len(picked) < maxDistinctive {
			picked = append(picked, *t)
		} else if t.distinction == analysis.Name {
			names = append(names, t)
		}
	}
	slices.SortStableFunc(names, func(a, b *queryTerm) int { return cmp.Compare(b.prominence, a.prominence) })
	for _, t := range names[:min(len(names), maxTaskNames)] {
		picked = append(picked, *t)
	}
	return picked
}

// exactMatches returns the documents that hold the query's distinctive terms, those with the most and rarest first,
// and the terms.
func (r *ranking) exactMatches(ctx context.Context) ([]candidate, []queryWord, error) {
	if r.query.ExactLimit <= 0 {
		return nil, nil, nil
	}
	var (
		candidates []candidate
		words      []queryWord
		places     = map[uint32]int{}
		recalled   []queryTerm
	)
	for i, t := range r.withRecentTerms(r.distinctive) {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		if err := r.lookUp(&t); err != nil {
			return nil, nil, err
		}
		if !r.isRare(&t) {
			continue
		}
		t.weight, t.bit = r.informativeness(&t), wordBit(len(words))
		words = append(words, t.queryWord)
		if i >= len(r.distinctive) {
			recalled = append(recalled, t)
		}
		strength, err := r.exactStrength(&t)
		if err != nil {
			return nil, nil, err
		}
		for _, p := range slices.Concat(t.postings[:]...) {
			if !r.admits(r.passages[p.ordinal()].record.document) {
				continue
			}
			if _, seen := places[p.ordinal()]; !seen {
				places[p.ordinal()] = len(candidates)
				// The rest of the query settles ties.
				candidates = append(candidates, candidate{ordinal: p.ordinal(), tally: tally{evidence: r.tallies[p.ordinal()].evidence / 100}})
			}
			candidates[places[p.ordinal()]].add(&t, strength(p.ordinal()))
		}
	}
	candidates = r.onePerDocument(candidates)
	candidates = candidates[:min(len(candidates), r.query.ExactLimit)]
	r.weighExact(candidates, recalled)
	return candidates, words, nil
}

// weighExact gives candidates their evidence against the task together with the terms recalled from the recent turns.
// Against the task alone, a document that only those turns call for would score 0. It changes what a score means, so
// it is the last step of a search.
func (r *ranking) weighExact(candidates []candidate, recalled []queryTerm) {
	for i := range recalled {
		r.terms = append(r.terms, &recalled[i])
		r.fullWeight += float64(recalled[i].weight)
	}
	for i, c := range candidates {
		candidates[i].evidence = r.tallyOf(c.ordinal).evidence
	}
}

// isRare counts a long document once, however many of its passages hold the term.
func (r *ranking) isRare(t *queryTerm) bool {
	allowed := max(maxExactDocuments, int(maxExactShare*r.population))
	documents := 0
	var previous *document
	for _, postings := range t.postings {
		for _, p := range postings {
			if d := r.passages[p.ordinal()].record.document; d != previous && !slices.Contains(r.own, p.ordinal()) {
				if previous, documents = d, documents+1; documents > allowed {
					return false
				}
			}
		}
	}
	return documents > 0
}

// withRecentTerms adds the distinctive terms of the recent turns.
func (r *ranking) withRecentTerms(terms []queryTerm) []queryTerm {
	most, budget := len(terms)+maxDistinctive, maxRecentBytes
	for _, turn := range slices.Backward(r.query.Recent) {
		turn = bothEnds(turn)
		tokens, _ := r.bag.analyzer.Analyze(turn, analysis.English)
		for _, token := range tokens {
			if token.Distinction != analysis.Ordinary && len(terms) < most && !slices.ContainsFunc(terms, func(t queryTerm) bool { return t.term == token.Term }) {
				terms = append(terms, queryTerm{queryWord: queryWord{term: token.Term, text: turn[token.Start:token.End]}, rarity: token.Rarity})
			}
		}
		if budget -= len(turn) + 1; budget <= 0 {
			break
		}
	}
	return terms
}
