package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// marks is what decides whether a document may be shown. Most have none, and a nil *marks reads as empty. It never changes.
type marks struct {
	// Tags are in lower case.
	Tags       []string
	Supersedes []event.Key
	Pinned     bool
	// Expires is in Unix microseconds, or 0.
	Expires int64
}

func marksOf(k *event.Knowledge) *marks {
	m := &marks{Tags: FoldTags(k.Tags), Supersedes: k.Supersedes, Pinned: k.Pinned}
	if !k.Expires.IsZero() {
		m.Expires = cmp.Or(k.Expires.UnixMicro(), 1)
	}
	if m.equal(nil) {
		return nil
	}
	return m
}

// FoldTags spells tags as they are compared.
func FoldTags(tags []string) (folded []string) {
	for _, tag := range tags {
		folded = append(folded, unique.Make(strings.ToLower(tag)).Value())
	}
	return folded
}

var noMarks marks

func (m *marks) orEmpty() *marks { return cmp.Or(m, &noMarks) }

func (m *marks) equal(other *marks) bool {
	a, b := m.orEmpty(), other.orEmpty()
	return a.Pinned == b.Pinned && a.Expires == b.Expires && slices.Equal(a.Tags, b.Tags) && slices.Equal(a.Supersedes, b.Supersedes)
}

// with returns the marks of two parts of one document.
func (m *marks) with(other *marks) *marks {
	if m == nil || other == nil || m.equal(other) {
		return cmp.Or(m, other)
	}
	return &marks{
		Tags: document.Union(m.Tags, other.Tags), Supersedes: document.Union(m.Supersedes, other.Supersedes),
		Pinned: m.Pinned || other.Pinned, Expires: max(m.Expires, other.Expires),
	}
}

// HasTag reports whether the document has one of some folded tags.
func (d *Document) HasTag(tags []string) bool {
	return d.marks != nil && slices.ContainsFunc(d.marks.Tags, func(tag string) bool { return slices.Contains(tags, tag) })
}

// ExpiredAt reports whether the document has expired by a time in Unix microseconds.
func (d *Document) ExpiredAt(now int64) bool {
	return d.marks != nil && d.marks.Expires != 0 && d.marks.Expires < now
}

// marked lists the documents that are pinned, and those that overrule others. It is part of the catalog.
type marked struct {
	pinned map[*Document]bool
	// overruling holds, by the id that they name, the documents with supersedes.
	overruling map[string][]*Document

	// succession is filled by readers, which share the state, and emptied by the writer.
	mu         sync.Mutex
	succession *document.Succession[*Document]
}

// mark gives a document its marks, after one of its records has come or gone.
func (c *catalog) mark(d *Document, now *marks) {
	was := d.marks.orEmpty()
	if len(was.Supersedes)+len(now.orEmpty().Supersedes)+len(c.overruling[d.ID]) > 0 {
		c.succession = nil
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
	if d.marks = now; now.orEmpty().Pinned {
		c.pinned[d] = true
	}
	for _, key := range now.orEmpty().Supersedes {
		c.overruling[key.ID] = append(c.overruling[key.ID], d)
	}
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

// Heirs returns the documents that hold in a superseded one's place, newest first, and nil for any other.
func (v View) Heirs(d *Document) []*Document {
	c := &v.s.catalog
	if len(c.overruling[d.ID]) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.succession == nil {
		c.succession = &document.Succession[*Document]{Overruling: c.overrulers, NewestFirst: NewestFirst}
	}
	if heirs := c.succession.Heirs(d); heirs[0] != d {
		return heirs
	}
	return nil
}

func (c *catalog) overrulers(d *Document) (found []*Document) {
	for _, by := range c.overruling[d.ID] {
		if slices.ContainsFunc(by.marks.Supersedes, func(entry event.Key) bool { return document.Overrules(by.Key, entry, d.Key) }) {
			found = append(found, by)
		}
	}
	return found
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
