package index

import (
	"cmp"
	"context"
	"slices"
)

// tally is what the query's terms add up to in one passage.
type tally struct {
	evidence float32
	held     wordSet
}

// candidate is a passage that may stand for its document.
type candidate struct {
	ordinal uint32
	tally
}

// minCandidates is the least number of passages that are weighed in their context.
const minCandidates = 40

// rank returns the best documents' best passages, best first.
func (r *ranking) rank(ctx context.Context) ([]candidate, error) {
	limit := min(r.query.Limit, r.searchable)
	if limit <= 0 {
		return nil, nil
	}
	wanted := max(minCandidates, 2*limit)
	contenders, err := r.tallyTerms(ctx, wanted)
	if err != nil {
		return nil, err
	}
	inPeriod := r.periodFactors(contenders)
	candidates := r.addContext(r.addNearby(r.best(contenders, wanted, inPeriod)))
	r.fuse(candidates)
	for i := range candidates {
		candidates[i].evidence *= inPeriod(candidates[i].ordinal)
	}
	candidates = r.onePerDocument(candidates)
	r.preferNewer(candidates)
	chunks, err := r.rankFiles(ctx, wanted)
	if err != nil {
		return nil, err
	}
	candidates = append(candidates, r.fuseChunks(chunks)...)
	slices.SortFunc(candidates, r.bestFirst)

	candidates = candidates[:min(limit, len(candidates))]
	for len(candidates) > 0 && r.calibrate(candidates[len(candidates)-1].evidence) < r.query.MinScore {
		candidates = candidates[:len(candidates)-1]
	}
	return candidates, nil
}

// pruneFrom is the length of a posting list from which it pays to ask whether all of it must be read.
const pruneFrom = 1024

// tallyTerms adds up the terms, the heaviest first, and returns the passages that may be among the wanted best.
// Once the terms left could not lift a new passage that far, they are only looked up in those still in the running
// (MaxScore). Those terms are the common ones, with the long lists.
func (r *ranking) tallyTerms(ctx context.Context, wanted int) ([]uint32, error) {
	var reachable float32
	for i := range r.terms {
		reachable += r.terms[i].ceiling()
	}
	sinceCheck := 0
	for i := range r.terms {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		t := r.terms[i]
		// A check costs a pass over the touched passages, so it waits for as much work to have come up.
		if sinceCheck += t.postings.size(); sinceCheck >= max(pruneFrom, len(r.touched)) && len(r.periods) == 0 {
			if bar := r.bar(r.touched, wanted); reachable < bar {
				return r.finishTallies(r.terms[i:], reachable, bar), nil
			}
			sinceCheck = 0
		}
		r.tallyAll(t)
		reachable -= t.ceiling()
	}
	return r.touched, nil
}

// ceiling is the most that a term can add to a passage.
func (t *queryTerm) ceiling() float32 { return t.weight * (saturation + 1) }

// tallyAll goes newest first, as ties do. That puts likely winners early in touched, where they raise the bar at once.
func (r *ranking) tallyAll(t *queryTerm) {
	for i := range t.postings {
		for _, p := range slices.Backward(t.postings[len(t.postings)-1-i]) {
			if r.tallies[p.ordinal()].evidence == 0 {
				r.touched = append(r.touched, p.ordinal())
			}
			r.tallies[p.ordinal()].add(t, r.strength(p))
		}
	}
}

func (t *tally) add(term *queryTerm, strength float32) {
	// The conversion forbids a fused multiply-add, which would round differently on some processors.
	t.evidence += float32(term.weight * strength)
	t.held |= term.bit
}

// bar returns the evidence that the wanted number of documents have already reached.
func (r *ranking) bar(ordinals []uint32, wanted int) float32 {
	if best := r.best(ordinals, wanted, nil); len(best) >= wanted {
		return best[wanted-1].evidence
	}
	return 0
}

func (r *ranking) finishTallies(terms []*queryTerm, reachable, bar float32) []uint32 {
	const roundingMargin = 0.999
	running := slices.Clone(r.touched)
	for i := range terms {
		t := terms[i]
		running = slices.DeleteFunc(running, func(ordinal uint32) bool {
			return r.tallies[ordinal].evidence+reachable < bar*roundingMargin
		})
		// A look-up costs about as much as reading this many postings in a row.
		if len(running)*16 > t.postings.size() {
			r.tallyAll(t)
		} else {
			for _, ordinal := range running {
				if count := t.postings.countIn(ordinal); count > 0 {
					r.tallies[ordinal].add(t, r.strength(newPosting(ordinal, count)))
				}
			}
		}
		reachable -= t.ceiling()
	}
	return running
}

// best returns the best passages of the wanted best documents that the query admits, best first.
// Files are left to rankFiles. A factor, if given, weighs passages for this choice only.
func (r *ranking) best(ordinals []uint32, wanted int, factor func(uint32) float32) []candidate {
	candidates := make([]candidate, 0, min(2*wanted, len(ordinals)))
	var bar candidate
	for _, ordinal := range ordinals {
		c := candidate{ordinal: ordinal, tally: r.tallies[ordinal]}
		if factor != nil {
			c.evidence *= factor(ordinal)
		}
		if c.evidence < bar.evidence || c.evidence == bar.evidence && r.newestFirst(c, bar) > 0 || r.passages[ordinal].record.file != nil || !r.admits(r.passages[ordinal].record.document) {
			continue
		}
		if candidates = append(candidates, c); len(candidates) == 2*wanted {
			if candidates = r.onePerDocument(candidates); len(candidates) >= wanted {
				candidates, bar = candidates[:wanted], candidates[wanted-1]
			}
		}
	}
	candidates = r.onePerDocument(candidates)
	candidates = candidates[:min(wanted, len(candidates))]
	for i := range candidates {
		candidates[i].tally = r.tallies[candidates[i].ordinal]
	}
	return candidates
}

// onePerDocument sorts candidates, and keeps the best of each document.
func (r *ranking) onePerDocument(candidates []candidate) []candidate {
	slices.SortFunc(candidates, r.bestFirst)
	var seen map[*document]bool
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		record := r.passages[c.ordinal].record
		if record.count == 1 && len(record.document.records) == 1 {
			return false
		}
		if seen == nil {
			seen = map[*document]bool{}
		}
		repeated := seen[record.document]
		seen[record.document] = true
		return repeated
	})
}

func (r *ranking) bestFirst(a, b candidate) int {
	if a.evidence != b.evidence {
		return cmp.Compare(b.evidence, a.evidence)
	}
	return r.newestFirst(a, b)
}

// newestFirst goes by time, then by arrival. Within a record, the earlier passage comes first.
func (r *ranking) newestFirst(a, b candidate) int {
	x, y := r.passages[a.ordinal].record, r.passages[b.ordinal].record
	return cmp.Or(cmp.Compare(y.unixMicro, x.unixMicro), cmp.Compare(y.seq, x.seq), cmp.Compare(a.ordinal, b.ordinal))
}

// nearEqual is the share of an older passage's evidence that a newer one must reach to pass it.
const nearEqual = 0.92

// preferNewer lowers a passage to the level of a newer one that holds the same terms and is only a little behind.
// Such a pair is often a fact and its correction.
func (r *ranking) preferNewer(candidates []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		if a.held != b.held {
			return cmp.Compare(a.held, b.held)
		}
		return r.newestFirst(a, b)
	})
	// level is the evidence of the best newer passage with the same terms.
	var level float32
	for i := range candidates {
		c := &candidates[i]
		if i == 0 || c.held != candidates[i-1].held || c.evidence*nearEqual > level {
			level = c.evidence
		}
		c.evidence = min(c.evidence, level)
	}
}
