package index

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Search ranks the session's documents against a query.
func (ix *Index) Search(ctx context.Context, query search.Query) (found search.Found, err error) {
	near := ix.findNearby(ctx, query)
	err = ix.read(func(s *state) error {
		if s.searchable == 0 {
			return ctx.Err()
		}
		r := newRanking(s, query)
		if err := r.weighQuery(ctx); err != nil {
			return err
		}
		r.weighNearby(near)
		ranked, err := r.rank(ctx)
		if err != nil {
			return err
		}
		found = search.Found{Ranked: ix.matches(r, ranked, r.words, "keyword"), Warnings: near.warnings}
		r.nameRoutes(found.Ranked, ranked)
		exact, exactWords, err := r.exactMatches(ctx)
		if err != nil {
			return err
		}
		found.Exact = ix.matches(r, exact, exactWords, "exact")
		r.recycle()
		return nil
	})
	return found, err
}

// ranking is one search under way. It lives within the index's read lock.
type ranking struct {
	*state
	*scratch
	fusion
	query    search.Query
	excluded map[*document]bool

	// population counts the searchable passages, less those in own.
	population float64
	// lengthCost is what each word of a passage adds to BM25's denominator.
	lengthCost float32
	// own holds the passages of the task that is asking, which say nothing of how common its words are.
	own []uint32

	// terms holds the terms to rank by, the heaviest first, and words what an excerpt needs of them.
	terms []*queryTerm
	words []queryWord
	// distinctive holds the query's paths, codes and identifiers.
	distinctive []queryTerm
	// fullWeight is the evidence of a passage that holds each of the query's terms once.
	fullWeight float64
	// topicality is the share of the query that the average passage holds.
	topicality float64
	// crowding is the weighted mean, over the query's terms, of the logarithm of how many passages hold each.
	crowding float64
	periods  []period
}

// scratch is the memory that searches pass on to each other.
type scratch struct {
	// tallies is indexed by ordinal, and is zero but for the ordinals in touched.
	tallies []tally
	touched []uint32
	bag     bag
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newRanking(s *state, query search.Query) *ranking {
	r := &ranking{state: s, scratch: scratches.Get().(*scratch), query: query, excluded: map[*document]bool{}}
	if len(r.tallies) < len(s.lengths) {
		r.tallies = make([]tally, cap(s.lengths))
	}
	for _, key := range query.Exclude {
		for kind, documents := range s.documents {
			if d := documents[key.ID]; d != nil && (key.Kind == "" || key.Kind == kind) {
				r.exclude(d)
			}
		}
	}
	count, length := s.searchable-len(r.own), s.totalLength
	for _, ordinal := range r.own {
		length -= int64(s.lengths[ordinal])
	}
	r.population = float64(count)
	averageLength := (float64(length) + priorLength*priorLengthPassages) / (r.population + priorLengthPassages)
	r.lengthCost = float32(saturation * lengthPenalty / averageLength)
	return r
}

func (r *ranking) exclude(d *document) {
	const maxOwnPassages = 64
	if d.Kind == event.KindTask && !r.excluded[d] {
		for ordinal := d.records[0].first; ordinal < d.records[0].end() && len(r.own) < maxOwnPassages; ordinal++ {
			if r.lengths[ordinal] > 0 {
				r.own = append(r.own, ordinal)
			}
		}
	}
	r.excluded[d] = true
}

// recycle passes the scratch on. A search that fails does not, since it may have left it in any state.
func (r *ranking) recycle() {
	for _, ordinal := range r.touched {
		r.tallies[ordinal] = tally{}
	}
	r.touched = r.touched[:0]
	r.bag.reset()
	scratches.Put(r.scratch)
}

// admits reports whether the query's bounds let a document through.
func (r *ranking) admits(d *document) bool {
	if kinds := r.query.Kinds; len(kinds) == 0 && d.Kind == event.KindSegment || len(kinds) > 0 && !slices.Contains(kinds, d.Kind) {
		return false
	}
	return strings.HasPrefix(d.ID, r.query.PathPrefix) && !r.excluded[d]
}

func (ix *Index) matches(r *ranking, candidates []candidate, words []queryWord, via string) []search.Match {
	matches := make([]search.Match, len(candidates))
	for i, c := range candidates {
		record := r.passages[c.ordinal].record
		d := record.document
		at := bookmark{key: d.Key, part: record.firstPart, passage: c.ordinal - record.first}
		matches[i] = search.Match{
			Key: d.Key, Score: r.calibrate(c.evidence), Via: via,
			Finished: d.Kind == event.KindTask && r.find(event.KindResult, d.ID) != nil,
			Excerpt:  func(context.Context) (search.Excerpt, error) { return ix.excerpt(at, words, c.held) },
		}
	}
	return matches
}
