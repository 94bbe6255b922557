package index

import (
	"slices"
	"sync"

	"github.com/taskbrief/taskbrief/internal/analysis"
)

// posting says how often a passage holds a term. Postings sort by ordinal.
type posting uint32

const (
	postingBytes = 4
	// More repeats than maxCount would add next to nothing to a score.
	countBits = 5
	maxCount  = 1<<countBits - 1
	// maxPassages bounds the passages that a session has ever held, replaced ones included.
	maxPassages = 1 << (32 - countBits)
)

func newPosting(ordinal uint32, count uint8) posting {
	return posting(ordinal<<countBits | uint32(count))
}

func (p posting) ordinal() uint32 { return uint32(p >> countBits) }
func (p posting) count() uint8    { return uint8(p & maxCount) }

// postingList is a term's postings in searchable passages: those on disk, being flushed, and fresh.
type postingList [3][]posting

func (l *postingList) size() int { return len(l[0]) + len(l[1]) + len(l[2]) }

// countIn returns how often a passage holds the term.
func (l *postingList) countIn(ordinal uint32) uint8 {
	for _, postings := range l {
		if len(postings) > 0 && ordinal <= postings[len(postings)-1].ordinal() {
			if p := skipTo(postings, ordinal)[0]; p.ordinal() == ordinal {
				return p.count()
			}
			break
		}
	}
	return 0
}

// withoutHidden drops the postings in passages that cannot be found. It copies them if it must, since other searches
// may be reading the original.
func (c *catalog) withoutHidden(postings []posting) []posting {
	hidden := func(p posting) bool { return c.lengths[p.ordinal()] == 0 }
	if !slices.ContainsFunc(postings, hidden) {
		return postings
	}
	return slices.DeleteFunc(slices.Clone(postings), hidden)
}

// skipTo returns the postings from an ordinal on.
func skipTo(postings []posting, ordinal uint32) []posting {
	at, _ := slices.BinarySearch(postings, newPosting(ordinal, 0))
	return postings[at:]
}

func (s *state) postingsOf(term analysis.Term) (list postingList, err error) {
	if s.stored.Passages > 0 {
		list[0], err = s.storedPostings(term)
	}
	if s.flush != nil {
		list[1] = s.flush.buffer.searchablePostings(term, &s.catalog)
	}
	list[2] = s.fresh.searchablePostings(term, &s.catalog)
	return list, err
}

func (s *state) storedPostings(term analysis.Term) ([]posting, error) {
	cached, ok := s.cache.get(term)
	if ok && cached.hidings == s.hidings {
		return cached.postings, nil
	}
	postings := cached.postings
	if !ok {
		var err error
		if postings, err = s.disk.readPostings(term); err != nil {
			return nil, err
		}
		// The disk may be a flush ahead.
		postings = postings[:len(postings)-len(skipTo(postings, s.stored.Passages))]
	}
	postings = s.withoutHidden(postings)
	s.cache.put(term, cachedPostings{postings: postings, hidings: s.hidings})
	return postings, nil
}

const maxCacheBytes = 80 << 20

// postingsCache keeps decoded postings from the disk, since decoding costs ten times more than scoring.
type postingsCache struct {
	mu    sync.Mutex
	lists map[analysis.Term]cachedPostings
	bytes int
}

type cachedPostings struct {
	postings []posting
	// hidings is the catalog's count when the postings were last cleared of hidden passages.
	hidings uint64
}

func (c cachedPostings) bytes() int {
	const entryBytes = 64
	return entryBytes + cap(c.postings)*postingBytes
}

func (c *postingsCache) get(term analysis.Term) (cachedPostings, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, ok := c.lists[term]
	return cached, ok
}

func (c *postingsCache) put(term analysis.Term, cached cachedPostings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lists == nil {
		c.lists = map[analysis.Term]cachedPostings{}
	}
	if old, ok := c.lists[term]; ok {
		c.bytes -= old.bytes()
	}
	c.lists[term] = cached
	c.bytes += cached.bytes()
	if c.bytes <= maxCacheBytes {
		return
	}
	// A map's order is random, and random eviction needs no bookkeeping on a hit.
	for victim, list := range c.lists {
		delete(c.lists, victim)
		if c.bytes -= list.bytes(); c.bytes <= maxCacheBytes {
			break
		}
	}
}

// extend adds the postings of a buffer that has reached the disk. No search may be running.
func (c *postingsCache) extend(flushed *buffer, live *catalog) {
	for term := range flushed.runs {
		if cached, ok := c.get(term); ok {
			cached.postings = append(cached.postings, flushed.searchablePostings(term, live)...)
			c.put(term, cached)
		}
	}
}

func (c *postingsCache) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}
