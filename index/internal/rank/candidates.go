package rank

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// tally is what the task's terms add up to in one passage.
type tally struct {
	// bm25 chooses the candidates. The rest goes into their features.
	bm25, cosine, title, subject float32
	held                         search.WordSet
}

// The conversions forbid a fused multiply-add, which would round differently on some processors.
func (t *tally) add(term *term, p store.Posting, strength float32) {
	t.bm25 += float32(term.weight * strength)
	t.cosine += float32(term.cosineWeight * store.Damped[p.Count()])
	if p.InTitle() {
		t.title += term.titleWeight
	}
	if term.inSubject {
		t.subject += term.weight
	}
	t.held |= term.bit
}

// candidate is a passage that may stand for its document.
type candidate struct {
	ordinal uint32
	tally
}

// scratch is the memory that searches pass on to each other.
type scratch struct {
	// tallies is indexed by ordinal, and is zero but for the ordinals in touched.
	tallies []tally
	touched []uint32
	task    task
	terms   []term
}

var scratches = sync.Pool{New: func() any { return &scratch{task: task{places: map[analysis.Term]int{}}} }}

func newScratch(view store.View) *scratch {
	s := scratches.Get().(*scratch)
	if len(s.tallies) < view.Ordinals() {
		s.tallies = make([]tally, cap(view.Lengths()))
	}
	return s
}

// newTerms returns new terms. Those that it gave earlier in the search stay where they are.
func (s *scratch) newTerms(count int) []term {
	used := len(s.terms)
	s.terms = slices.Grow(s.terms, count)[:used+count]
	return s.terms[used:]
}

func (s *scratch) clearTallies() {
	for _, ordinal := range s.touched {
		s.tallies[ordinal] = tally{}
	}
	s.touched = s.touched[:0]
}

// recycle passes the scratch on. A search that fails does not, since it may have left it in any state.
func (s *scratch) recycle() {
	clear(s.terms)
	s.terms = s.terms[:0]
	s.task.reset()
	scratches.Put(s)
}

// pruneFrom is the length of a posting list from which it pays to ask whether all of it must be read.
const pruneFrom = 1024

// tallyTerms adds up the terms, the heaviest first, and returns the passages that may be among the wanted best.
// Once the terms left could not lift a new passage that far, they are only looked up in those still in the running
// (MaxScore). Those terms are the common ones, with the long lists.
func (r *ranking) tallyTerms(ctx context.Context, w *weighed, wanted int) ([]uint32, error) {
	var reachable float32
	for _, t := range w.terms {
		reachable += t.ceiling()
	}
	sinceCheck := 0
	// tooFewAt is how many passages had been touched when they last turned out to be of too few documents.
	tooFewAt := 0
	for i, t := range w.terms {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// A check costs a pass over the touched passages, so it waits for as much work to have come up.
		sinceCheck += t.postings.Len()
		if sinceCheck >= max(pruneFrom, 2*len(r.touched)) && len(r.periods) == 0 && len(r.touched) >= max(pruneFrom, tooFewAt+wanted) {
			bar := r.bar(wanted)
			if reachable < bar {
				return r.finishTallies(w, w.terms[i:], reachable, bar), nil
			}
			if bar == 0 {
				tooFewAt = len(r.touched)
			}
			sinceCheck = 0
		}
		r.tallyAll(w, t)
		reachable -= t.ceiling()
	}
	return r.touched, nil
}

// ceiling is the most that a term can add to a passage.
func (t *term) ceiling() float32 { return t.weight * (saturation + 1) }

// tallyAll goes newest first, as ties do. That puts likely winners early in touched, where they raise the bar at once.
func (r *ranking) tallyAll(w *weighed, t *term) {
	for i := range t.postings {
		for _, p := range slices.Backward(t.postings[len(t.postings)-1-i]) {
			sum := &r.tallies[p.Ordinal()]
			if sum.held == 0 {
				r.touched = append(r.touched, p.Ordinal())
			}
			sum.add(t, p, w.strength(p))
		}
	}
}

// tallyOf adds up one passage from scratch, since pruning may have left its running tally short.
func (w *weighed) tallyOf(ordinal uint32) candidate {
	c := candidate{ordinal: ordinal}
	for _, t := range w.terms {
		if p := t.postings.In(ordinal); p.Count() > 0 {
			c.add(t, p, w.strength(p))
		}
	}
	return c
}

// bar returns the BM25 that the wanted number of documents have already reached.
func (r *ranking) bar(wanted int) float32 {
	if best := r.bestPassages(r.touched, wanted, nil); len(best) >= wanted {
		return best[wanted-1].bm25
	}
	return 0
}

func (r *ranking) finishTallies(w *weighed, terms []*term, reachable, bar float32) []uint32 {
	const roundingMargin = 0.999
	running := slices.Clone(r.touched)
	for _, t := range terms {
		running = slices.DeleteFunc(running, func(ordinal uint32) bool {
			return r.tallies[ordinal].bm25+reachable < bar*roundingMargin
		})
		// A look-up costs about as much as reading this many postings in a row.
		if len(running)*16 > t.postings.Len() {
			r.tallyAll(w, t)
		} else {
			for _, ordinal := range running {
				if p := t.postings.In(ordinal); p.Count() > 0 {
					r.tallies[ordinal].add(t, p, w.strength(p))
				}
			}
		}
		reachable -= t.ceiling()
	}
	return running
}

// contender is a passage, and what it is chosen by.
type contender struct {
	ordinal uint32
	key     float32
}

// bestPassages returns the best passages of the wanted best documents that the query admits, best first.
// Timeliness, if given, counts in the choice.
func (r *ranking) bestPassages(ordinals []uint32, wanted int, timeliness func(uint32) float32) []candidate {
	// Asking after a document costs a trip to memory, so the first try is among the few that lead.
	if least := r.bm25OfLeaders(ordinals, 3*wanted/2); least > 0 && len(r.periods) == 0 {
		if best := r.bestFrom(least, ordinals, wanted, nil); len(best) == wanted {
			return best
		}
	}
	return r.bestFrom(0, ordinals, wanted, timeliness)
}

// bm25OfLeaders returns a BM25 that at least count of the passages reach, and not many more.
func (r *ranking) bm25OfLeaders(ordinals []uint32, count int) float32 {
	// The bits of positive floats rise as the floats do, and their top ones make buckets about a tenth apart.
	const shift, lowest = 20, 115 << 3 // the first bucket ends at 2⁻¹²
	var buckets [192]int32
	for _, ordinal := range ordinals {
		buckets[min(max(int(math.Float32bits(r.tallies[ordinal].bm25)>>shift)-lowest, 0), len(buckets)-1)]++
	}
	for top := len(buckets) - 1; top > 0; top-- {
		count -= int(buckets[top])
		if count <= 0 {
			return math.Float32frombits(uint32(top+lowest) << shift)
		}
	}
	return 0
}

func (r *ranking) bestFrom(least float32, ordinals []uint32, wanted int, timeliness func(uint32) float32) []candidate {
	best := make([]contender, 0, min(2*wanted, len(ordinals)))
	var bar contender
	// leaders has the best passage so far among the versions that a document has superseded.
	leaders := map[*store.Document]contender{}
	for _, ordinal := range ordinals {
		c := contender{ordinal, r.tallies[ordinal].bm25}
		if timeliness != nil {
			c.key *= 1 + timeliness(ordinal)
		}
		if c.key < least || r.isBehind(c, bar) {
			continue
		}
		d := r.view.Record(ordinal).Document()
		successors := r.successors(d)
		if successors != nil && r.isBehind(c, leaders[successors[0]]) || !r.Admits(d) {
			continue
		}
		if successors != nil {
			leaders[successors[0]] = c
		}
		best = append(best, c)
		if len(best) == 2*wanted {
			best = r.onePerDocument(best)
			if len(best) >= wanted {
				best, bar = best[:wanted], best[wanted-1]
			}
		}
	}
	best = r.onePerDocument(best)
	candidates := make([]candidate, min(wanted, len(best)))
	for i := range candidates {
		candidates[i] = candidate{best[i].ordinal, r.tallies[best[i].ordinal]}
	}
	return candidates
}

func (r *ranking) isBehind(c, other contender) bool {
	return c.key < other.key || c.key == other.key && r.newestFirst(c.ordinal, other.ordinal) > 0
}

// onePerDocument sorts contenders, and keeps the best of each document.
func (r *ranking) onePerDocument(all []contender) []contender {
	slices.SortFunc(all, func(a, b contender) int {
		if a.key != b.key {
			return cmp.Compare(b.key, a.key)
		}
		return r.newestFirst(a.ordinal, b.ordinal)
	})
	isRepeat := r.repeats()
	return slices.DeleteFunc(all, func(c contender) bool { return isRepeat(c.ordinal) })
}

// repeats returns a function that reports a passage of a document that it has been given before. A document counts as one
// with those that it has superseded, or the many versions of one rule would take every place.
func (r *ranking) repeats() func(ordinal uint32) bool {
	var seen map[*store.Document]bool
	return func(ordinal uint32) bool {
		record := r.view.Record(ordinal)
		d := record.Document()
		if successors := r.successors(d); successors != nil {
			d = successors[0]
		} else if first, end := record.Ordinals(); end == first+1 && len(d.Records()) == 1 && !d.Overrules() {
			return false
		}
		if seen == nil {
			seen = map[*store.Document]bool{}
		}
		repeated := seen[d]
		seen[d] = true
		return repeated
	}
}
