package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// marks is what decides whether a document may be shown. Most have none, and a nil *marks reads as empty. It never changes.
type marks struct {
	Tags       []string
	Supersedes []event.Key
	Pinned     bool
	Expires    time.Time
}

func marksOf(k *event.Knowledge) *marks {
	m := marks{Tags: k.Tags, Supersedes: k.Supersedes, Pinned: k.Pinned, Expires: k.Expires}
	if m.equal(nil) {
		return nil
	}
	return new(m)
}

// setOn gives a document these marks in place of its own.
func (m *marks) setOn(k *event.Knowledge) {
	m = m.orEmpty()
	k.Tags, k.Supersedes, k.Pinned, k.Expires = m.Tags, m.Supersedes, m.Pinned, m.Expires
}

var noMarks marks

func (m *marks) orEmpty() *marks { return cmp.Or(m, &noMarks) }

func (m *marks) equal(other *marks) bool {
	a, b := m.orEmpty(), other.orEmpty()
	return a.Pinned == b.Pinned && a.Expires.Equal(b.Expires) && slices.Equal(a.Tags, b.Tags) && slices.Equal(a.Supersedes, b.Supersedes)
}

// with returns the marks of two parts of one document.
func (m *marks) with(other *marks) *marks {
	if m == nil || other == nil || m.equal(other) {
		return cmp.Or(m, other)
	}
	var whole, part event.Knowledge
	m.setOn(&whole)
	other.setOn(&part)
	document.AddDetails(&whole, &part)
	return marksOf(&whole)
}

// Marks returns the tags, pin and expiry of all the document's parts together.
func (d *Document) Marks() (tags []string, pinned bool, expires time.Time) {
	m := d.marksOfRecords().orEmpty() // d.marks has the tags in order of arrival
	return slices.Clone(m.Tags), m.Pinned, m.Expires
}

// HasTag reports whether the document has one of some tags, which are in lower case.
func (d *Document) HasTag(tags []string) bool {
	if d.marks == nil || len(tags) == 0 {
		return false
	}
	return slices.ContainsFunc(d.marks.Tags, func(tag string) bool { return slices.Contains(tags, strings.ToLower(tag)) })
}

// ExpiredAt reports whether the document has expired by a time. By the zero time, none has.
func (d *Document) ExpiredAt(now time.Time) bool {
	return d.marks != nil && !d.marks.Expires.IsZero() && !now.IsZero() && d.marks.Expires.Before(now)
}

// marked lists the documents that are pinned, and those that overrule others. It is part of the catalog.
type marked struct {
	pinned map[*Document]bool
	// overruling holds, by the id that they name, the documents with supersedes.
	overruling map[string][]*Document

	// succession is filled by readers, which share the state, and emptied by the writer.
	mu         sync.Mutex
	succession *document.Succession[*Document]
	// emptied counts the times that it has been.
	emptied uint64
}

// fate spares a search the lock and two look-ups for each superseded document that it meets. It is good until the succession is
// next emptied.
type fate struct {
	*document.Ends[*Document]
	emptied uint64
}

// mark gives a document its marks, after one of its records has come or gone.
func (c *catalog) mark(d *Document, now *marks) {
	was := d.marks.orEmpty()
	if len(was.Supersedes)+len(now.orEmpty().Supersedes)+len(c.overruling[d.ID]) > 0 && !c.extendsChain(d, now.orEmpty()) {
		c.succession = nil
		c.emptied++
	}
	if was.equal(now) {
		return
	}
	if c.pinned == nil {
		c.pinned, c.overruling = map[*Document]bool{}, map[string][]*Document{}
	}
	delete(c.pinned, d)
	for _, key := range was.Supersedes {
		c.overruling[key.ID] = slices.DeleteFunc(c.overruling[key.ID], func(other *Document) bool { return other == d })
		if len(c.overruling[key.ID]) == 0 {
			delete(c.overruling, key.ID)
		}
	}
	d.marks = now
	if now.orEmpty().Pinned {
		c.pinned[d] = true
	}
	for _, key := range now.orEmpty().Supersedes {
		c.overruling[key.ID] = append(c.overruling[key.ID], d)
	}
}

// extendsChain tells the succession of a document that is about to become the last link of a chain, if it is that.
func (c *catalog) extendsChain(d *Document, now *marks) bool {
	if c.succession == nil || d.Overrules() || len(now.Supersedes) != 1 || len(c.overruling[d.ID]) > 0 {
		return false
	}
	entry := now.Supersedes[0]
	var overruled []*Document
	for key, other := range c.documents.Select(document.Selection{Key: entry}) {
		if document.Overrules(d.Key, entry, key) {
			overruled = append(overruled, other)
		}
	}
	return len(overruled) == 1 && len(c.overruling[entry.ID]) == 0 && c.succession.Extend(overruled[0], d)
}

// marksOfRecords gathers a document's marks afresh.
func (d *Document) marksOfRecords() (all *marks) {
	for _, r := range d.Records() {
		all = all.with(r.marks)
	}
	return all
}

// Pinned returns the pinned documents, newest first.
func (v View) Pinned() []*Document { return slices.SortedFunc(maps.Keys(v.s.pinned), NewestFirst) }

// NewestFirst orders documents by time, and then by arrival.
func NewestFirst(a, b *Document) int {
	x, y := a.Records()[0], b.Records()[0]
	return cmp.Or(cmp.Compare(y.unixMicro, x.unixMicro), cmp.Compare(y.seq, x.seq))
}

// Successors returns the documents that hold in a superseded one's place, newest first, and nil for any other.
func (v View) Successors(d *Document) []*Document {
	c := &v.s.catalog
	known := d.fate.Load()
	if known == nil || known.emptied != c.emptied {
		if len(c.overruling[d.ID]) == 0 {
			return nil
		}
		known = &fate{Ends: c.endsOf(d), emptied: c.emptied}
		d.fate.Store(known)
	}
	if known.Documents[0] == d {
		return nil
	}
	return known.Documents
}

func (c *catalog) endsOf(d *Document) *document.Ends[*Document] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.succession == nil {
		c.succession = &document.Succession[*Document]{Overruling: c.overrulers, NewestFirst: NewestFirst}
	}
	return c.succession.Successors(d)
}

func (c *catalog) overrulers(d *Document) (found []*Document) {
	for _, by := range c.overruling[d.ID] {
		if slices.ContainsFunc(by.marks.Supersedes, func(entry event.Key) bool { return document.Overrules(by.Key, entry, d.Key) }) {
			found = append(found, by)
		}
	}
	return found
}

// SupersededBy returns the keys of a document's successors.
func (v View) SupersededBy(d *Document) (keys []event.Key) {
	for _, successor := range v.Successors(d) {
		keys = append(keys, successor.Key)
	}
	return keys
}

// Overrules reports whether a document has supersedes, whatever that names.
func (d *Document) Overrules() bool { return len(d.marks.orEmpty().Supersedes) > 0 }

// Overruled returns the ids of up to limit documents that one overrules directly.
func (v View) Overruled(by *Document, limit int) (ids []string) {
	for _, entry := range by.marks.orEmpty().Supersedes {
		for key := range v.Select(document.Selection{Key: entry}) {
			if len(ids) < limit && document.Overrules(by.Key, entry, key) && !slices.Contains(ids, key.ID) {
				ids = append(ids, key.ID)
			}
		}
	}
	return ids
}
