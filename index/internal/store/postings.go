package store

import (
	"iter"
	"slices"
	"sync"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Posting says how often a passage holds a term, and whether its title does. Postings sort by ordinal.
type Posting uint32

const (
	postingBytes = 4
	countBits    = ordinalShift - 1
	// MaxCount bounds a posting's count. More repeats would add next to nothing to a score.
	MaxCount     = 1<<countBits - 1
	inTitle      = 1 << countBits
	ordinalShift = disk.PassageShift
	// maxPassages bounds the passages that a session has ever held, replaced ones included.
	maxPassages = 1 << (32 - ordinalShift)
)

// newPosting takes a count that may have inTitle set.
func newPosting(ordinal uint32, count uint8) Posting {
	return Posting(ordinal<<ordinalShift | uint32(count))
}

// Ordinal numbers the passage.
func (p Posting) Ordinal() uint32 { return uint32(p >> ordinalShift) }

// Count is how often the passage holds the term. A mention in its heading counts twice.
func (p Posting) Count() uint8 { return uint8(p & MaxCount) }

// InTitle reports whether the passage's title holds the term.
func (p Posting) InTitle() bool { return p&inTitle != 0 }

// PostingList is a term's postings in searchable passages: those on disk, being flushed, and fresh.
type PostingList [3][]Posting

// Len counts the postings.
func (l *PostingList) Len() int { return len(l[0]) + len(l[1]) + len(l[2]) }

// In returns a passage's posting, or one with a count of 0.
func (l *PostingList) In(ordinal uint32) Posting {
	for _, postings := range l {
		if len(postings) > 0 && ordinal <= postings[len(postings)-1].Ordinal() {
			if p := skipTo(postings, ordinal)[0]; p.Ordinal() == ordinal {
				return p
			}
			break
		}
	}
	return 0
}

// All yields the postings by rising ordinal.
func (l *PostingList) All() iter.Seq[Posting] {
	return func(yield func(Posting) bool) {
		for _, postings := range l {
			for _, p := range postings {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// Backward yields the postings by falling ordinal.
func (l *PostingList) Backward() iter.Seq[Posting] {
	return func(yield func(Posting) bool) {
		for _, postings := range slices.Backward(l[:]) {
			for _, p := range slices.Backward(postings) {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// Within yields the postings in one record.
func (l *PostingList) Within(r *Record) iter.Seq[Posting] {
	var own PostingList
	for i, postings := range l {
		postings = skipTo(postings, r.first)
		own[i] = postings[:len(postings)-len(skipTo(postings, r.end()))]
	}
	return own.All()
}

// withoutHidden drops the postings in passages that cannot be found. It copies them if it must, since other searches
// may be reading the original.
func (c *catalog) withoutHidden(postings []Posting) []Posting {
	hidden := func(p Posting) bool { return c.lengths[p.Ordinal()] == 0 }
	if !slices.ContainsFunc(postings, hidden) {
		return postings
	}
	return slices.DeleteFunc(slices.Clone(postings), hidden)
}

// skipTo returns the postings from an ordinal on.
func skipTo(postings []Posting, ordinal uint32) []Posting {
	at, _ := slices.BinarySearch(postings, newPosting(ordinal, 0))
	return postings[at:]
}

func (s *State) postingsOf(term analysis.Term) (list PostingList, err error) {
	if s.stored.Passages > 0 {
		list[0], err = s.storedPostings(term)
	}
	if s.flush != nil {
		list[1] = s.flush.buffer.searchablePostings(term, &s.catalog)
	}
	list[2] = s.fresh.searchablePostings(term, &s.catalog)
	return list, err
}

func (s *State) storedPostings(term analysis.Term) ([]Posting, error) {
	cached, ok := s.cache.get(term)
	if ok && cached.hidings == s.hidings {
		return cached.postings, nil
	}
	postings := cached.postings
	if !ok {
		values, err := s.disk.Postings(term)
		if err != nil {
			return nil, err
		}
		postings = make([]Posting, len(values))
		for i, value := range values {
			postings[i] = Posting(value)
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
	postings []Posting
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
		c.bytes -= list.bytes()
		if c.bytes <= maxCacheBytes {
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
