package index

import (
	"slices"

	"github.com/taskbrief/taskbrief/internal/analysis"
)

const (
	// A buffer is flushed when it holds batchPassages or batchBytes: a Bleve segment costs milliseconds however small.
	batchPassages = 2048
	batchBytes    = 6 << 20
	// maxBufferedBatches bounds the fresh buffer while the one before it is being written.
	maxBufferedBatches = 2
	// tinyBufferBytes is the size below which a buffer is cheaper to replay than to flush.
	tinyBufferBytes = 256 << 10
)

// posting says how often a passage holds a term.
type posting struct {
	ordinal uint32
	count   uint8
}

// buffer holds the changes since the last flush began. Its postings have no pointers, so the collector skips them.
type buffer struct {
	// first is the lowest ordinal that it may hold.
	first uint32
	// latest leads from a term to its newest link.
	latest map[analysis.Term]uint32
	// links is numbered from 1, so that 0 ends a chain.
	links   []link
	records []*record
	// obsolete holds the ordinals to delete from the disk.
	obsolete []uint32

	passages, bytes int
}

// link is a posting, chained to the term's previous one.
type link struct {
	previous uint32
	// offset counts from the buffer's first ordinal.
	offset uint32
	count  uint8
}

func (b *buffer) holds(batches int) bool {
	return b.passages >= batches*batchPassages || b.bytes >= batches*batchBytes
}

func (b *buffer) add(d draft) {
	if b.latest == nil {
		b.latest = map[analysis.Term]uint32{}
	}
	termsBefore, linksBefore := len(b.latest), cap(b.links)
	for i, counts := range d.terms {
		offset := d.record.first - b.first + uint32(i)
		for _, c := range counts {
			b.links = append(b.links, link{previous: b.latest[c.term()], offset: offset, count: c.count()})
			b.latest[c.term()] = uint32(len(b.links))
		}
	}
	b.records = append(b.records, d.record)

	const termBytes, linkBytes = 28, 12
	b.passages += len(d.terms)
	b.bytes += d.record.body.bytes() + (len(b.latest)-termsBefore)*termBytes + (cap(b.links)-linksBefore)*linkBytes
}

// remove notes a record that has left the catalog. Its postings stay, and readers skip them.
func (b *buffer) remove(r *record) {
	if r.first >= b.first {
		b.bytes -= r.body.bytes()
		r.body = nil
		return
	}
	for ordinal := r.first; ordinal < r.end(); ordinal++ {
		b.obsolete = append(b.obsolete, ordinal)
	}
	b.bytes += 4 * int(r.count)
}

// appendPostings appends the term's postings in searchable passages, by rising ordinal.
func (b *buffer) appendPostings(postings []posting, term analysis.Term, lengths []uint16) []posting {
	start := len(postings)
	for at := b.latest[term]; at != 0; {
		l := b.links[at-1]
		if ordinal := b.first + l.offset; lengths[ordinal] > 0 {
			postings = append(postings, posting{ordinal: ordinal, count: l.count})
		}
		at = l.previous
	}
	slices.Reverse(postings[start:])
	return postings
}
