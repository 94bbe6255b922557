package store

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Document is everything under one key.
type Document struct {
	event.Key
	// records holds the parts in order, or a task's results in order of arrival.
	records []*Record
	// thread and place put a message in its conversation.
	thread string
	place  uint64
	// finished marks the definition of a task that has a result.
	finished bool
	marks    *marks
	// fate is set by readers, once the document is overruled.
	fate atomic.Pointer[fate]
}

// Records returns the parts of a document in order. Of a task's results it returns the one that counts.
func (d *Document) Records() []*Record {
	if d.Kind == event.KindResult && len(d.records) > 1 {
		return []*Record{d.counting()}
	}
	return d.records
}

// FirstPassage is the ordinal at which the document starts.
func (d *Document) FirstPassage() uint32 { return d.Records()[0].first }

// Version is the sequence of the last event that changed the document.
func (d *Document) Version() (seq uint64) {
	for _, r := range d.Records() {
		seq = max(seq, r.seq)
	}
	return seq
}

// Finished reports whether the document defines a task that has a result.
func (d *Document) Finished() bool { return d.finished }

// Passages counts the document's passages, up to limit.
func (d *Document) Passages(limit int) (count int) {
	for i := 0; i < len(d.records) && count < limit; i++ {
		count += int(d.records[i].count)
	}
	return min(count, limit)
}

// Source is who published the document's first part, or "".
func (d *Document) Source() string {
	source, _ := d.records[0].from.fields()
	return source
}

// Hash is that of the last part. It vouches for the whole, so it counts only when no part is missing.
func (d *Document) Hash() (hash string) {
	next := min(d.records[0].firstPart, 1) // part 0 is the event without a number, if there was one
	for _, r := range d.records {
		if r.firstPart != next {
			return ""
		}
		next = r.lastPart + 1
		_, hash = r.from.fields()
	}
	return hash
}

// counting returns the record that stands for a task's result.
func (d *Document) counting() *Record {
	best := d.records[0]
	for _, r := range d.records[1:] {
		if document.Counts(r.attempt, best.attempt) {
			best = r
		}
	}
	return best
}

// recordAt returns the place of the record that holds a part, or where it would go.
func (d *Document) recordAt(part int) (at int, found bool) {
	at, _ = slices.BinarySearchFunc(d.records, part, func(r *Record, part int) int { return cmp.Compare(r.lastPart, part) })
	return at, at < len(d.records) && d.records[at].firstPart <= part
}

// Record is the text of one event, or of several small parts.
type Record struct {
	document *Document // nil once it is removed
	body     *body     // nil once it is on disk
	seq      uint64
	// unixMicro is when it happened.
	unixMicro int64
	// Its passages are the count ordinals from first on.
	first, count uint32
	// It holds the parts from firstPart to lastPart.
	firstPart, lastPart int
	attempt             int
	failed              bool
	// role is set for a file.
	role filekind.Role
	// from is nil for most records.
	from  *provenance
	marks *marks
	// sketch is set for a short note.
	sketch sketch
}

func (r *Record) end() uint32 { return r.first + r.count }

func (r *Record) span() disk.Span { return disk.Span{First: r.first, End: r.end()} }

// Document returns the document that the record is part of.
func (r *Record) Document() *Document { return r.document }

// Ordinals returns the range of the record's passages.
func (r *Record) Ordinals() (first, end uint32) { return r.first, r.end() }

// Seq is the sequence of the record's event.
func (r *Record) Seq() uint64 { return r.seq }

// UnixMicro is the record's time.
func (r *Record) UnixMicro() int64 { return r.unixMicro }

// Role is a file's, and 0 for any other record.
func (r *Record) Role() filekind.Role { return r.role }

// Field holds the record's words.
func (r *Record) Field() Field { return fieldOf(r.document.Key, r) }

// provenance is who published a record, and the hash that they gave it. Most records have none.
type provenance struct{ source, hash string }

func newProvenance(source, hash string) *provenance {
	if source == "" {
		return nil
	}
	return &provenance{source: source, hash: hash}
}

func (p *provenance) fields() (source, hash string) {
	if p == nil {
		return "", ""
	}
	return p.source, p.hash
}
