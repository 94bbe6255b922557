package store

import (
	"maps"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

const (
	// BatchPassages, or batchBytes, is how much a buffer holds when it is flushed: a Bleve segment costs milliseconds
	// however small it is.
	BatchPassages = 2048
	batchBytes    = 8 << 20
	// MaxBufferedBatches bounds the fresh buffer while the one before it is being written.
	MaxBufferedBatches = 2
	// maxUnwrittenBytes bounds it instead while the disk is failing.
	maxUnwrittenBytes = 64 << 20
	// TinyBufferBytes is the size below which a buffer is cheaper to replay than to flush.
	TinyBufferBytes = 256 << 10
)

// buffer holds the changes since the last flush began. Its postings have no pointers, so the collector skips them.
type buffer struct {
	// first is the lowest ordinal that it may hold, and hidings the catalog's count when it was started.
	first   uint32
	hidings uint64

	// runs says where in the arena each term's postings lie.
	runs    map[analysis.Term]run
	arena   []Posting
	records []*Record
	// obsolete holds the records to delete from the disk.
	obsolete []disk.Span

	passages, bytes int
}

// run is a stretch of the arena. It has room up to the next power of two, and moves to the end when that is used up.
type run struct{ start, length uint32 }

func (b *buffer) holds(batches int) bool {
	return b.passages >= batches*BatchPassages || b.bytes >= batches*batchBytes
}

func (b *buffer) add(d draft) {
	if b.runs == nil {
		b.runs = make(map[analysis.Term]run, len(d.terms[0]))
	}
	termsBefore, postingsBefore := len(b.runs), cap(b.arena)
	for i, counts := range d.terms {
		for _, c := range counts {
			b.addPosting(c.term(), newPosting(d.record.first+uint32(i), c.count()))
		}
	}
	b.records = append(b.records, d.record)

	const termBytes = 28
	b.passages += len(d.terms)
	b.bytes += d.record.body.bytes() + (len(b.runs)-termsBefore)*termBytes + (cap(b.arena)-postingsBefore)*postingBytes
}

func (b *buffer) addPosting(term analysis.Term, p Posting) {
	r := b.runs[term]
	if isFull := r.length&(r.length-1) == 0; isFull {
		end, room := len(b.arena), max(1, 2*int(r.length))
		b.arena = slices.Grow(b.arena, room)[:end+room]
		copy(b.arena[end:], b.postings(r))
		r.start = uint32(end)
	}
	b.arena[r.start+r.length] = p
	r.length++
	b.runs[term] = r
}

func (b *buffer) postings(r run) []Posting { return b.arena[r.start : r.start+r.length] }

// allPostings yields those of removed records too.
func (b *buffer) allPostings(yield func(disk.Posting) bool) {
	for _, term := range slices.Sorted(maps.Keys(b.runs)) {
		for _, p := range b.postings(b.runs[term]) {
			if !yield(disk.Posting{Term: term, Value: uint32(p)}) {
				return
			}
		}
	}
}

// remove notes a record that has left the catalog. Its postings stay, and readers skip them.
func (b *buffer) remove(r *Record) {
	if r.first >= b.first {
		b.bytes -= r.body.bytes()
		r.body = nil
		return
	}
	const spanBytes = 8
	b.obsolete = append(b.obsolete, r.span())
	b.bytes += spanBytes
}

// searchablePostings returns a term's postings by rising ordinal, less those in hidden passages.
func (b *buffer) searchablePostings(term analysis.Term, c *catalog) []Posting {
	postings := b.postings(b.runs[term])
	if b.hidings == c.hidings {
		return postings
	}
	return c.withoutHidden(postings)
}
