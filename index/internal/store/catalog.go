package store

import (
	"cmp"
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// catalog is what an index keeps in memory of every live document: all that ranking needs, and no text.
// It depends only on the live records, not on the order in which they came and went.
type catalog struct {
	documents document.Table[*Document]
	// threads holds each conversation's messages, in order.
	threads map[string][]*Document
	// tasks holds, in order, the sequence at which each task ended, or was defined if it has not.
	tasks []uint64
	marked
	// sketches holds those of the short notes, in order of ordinal. Some may be of passages that have gone.
	sketches []sketched

	// passages and lengths are indexed by ordinal, which numbers passages in order of arrival and is never reused.
	// A length counts words, and is 0 for a passage that cannot be found.
	passages []passage
	lengths  []uint16

	records int
	// These count what can be found in each field of words.
	prose, manual, code Population
	// hidings counts the times that passages stopped being searchable.
	hidings uint64
	// hidden lists those of the change that is being made.
	hidden []uint32
}

// Population counts the searchable passages of a field. Each is counted apart, so that a source tree does not change
// which words are telling in the session's history.
type Population struct {
	Records, Passages int
	Words             int64
}

// passage is the unit of ranking: a stretch of a record's text.
type passage struct {
	record *Record
	extent
}

// extent is where a passage ends in its record's text, and its size by the measures that ranking uses.
type extent struct {
	endByte uint32
	// length counts words.
	length uint16
	// norm and titleWords are rounded to a byte each: see [View.Norm] and [View.TitleWords].
	norm, titleWords uint8
}

// entry is all that the catalog needs to take in a record.
type entry struct {
	key     event.Key
	thread  string
	place   uint64
	record  *Record
	extents []extent
}

func (c *catalog) find(kind, id string) *Document { return c.documents[kind][id] }

// grow makes room for the ordinals below end.
func (c *catalog) grow(end uint32) {
	more := int(end) - len(c.passages)
	c.passages = append(c.passages, make([]passage, more)...)
	c.lengths = append(c.lengths, make([]uint16, more)...)
}

func (c *catalog) attach(e entry) {
	defer c.followTask(e.key, c.taskSeq(e.key))
	d, r := c.find(e.key.Kind, e.key.ID), e.record
	if d == nil {
		d = c.addDocument(e)
	}
	r.document = d
	for i, x := range e.extents {
		c.passages[r.first+uint32(i)] = passage{record: r, extent: x}
	}
	c.records++
	c.populationOf(r.Field()).Records++

	// Of a task's results, only the one that counts can be found.
	if d.Kind == event.KindResult && len(d.records) > 0 {
		c.setSearchable(d.counting(), false)
	}
	at, _ := slices.BinarySearchFunc(d.records, r, inDocumentOrder)
	d.records = slices.Insert(d.records, at, r)
	if d.Kind == event.KindResult {
		r = d.counting()
		c.mark(d, r.marks)
	} else {
		c.mark(d, d.marks.with(r.marks))
	}
	c.addSketch(r)
	c.setSearchable(r, true)
}

func (c *catalog) detach(r *Record) {
	d := r.document
	defer c.followTask(d.Key, c.taskSeq(d.Key))
	c.setSearchable(r, false)
	clear(c.passages[r.first:r.end()])
	c.records--
	c.populationOf(r.Field()).Records--
	r.document = nil

	at, _ := slices.BinarySearchFunc(d.records, r, inDocumentOrder)
	d.records = slices.Delete(d.records, at, at+1)
	if len(d.records) == 0 {
		c.removeDocument(d)
	}
	// The parts of a long document mostly have the same marks, and are not gone through again for each that goes.
	if len(d.records) > 0 && d.Kind != event.KindResult && (r.marks == nil || r.marks.equal(d.records[max(at-1, 0)].marks)) {
		c.mark(d, d.marks)
	} else {
		c.mark(d, d.marksOfRecords())
	}
}

func (c *catalog) populationOf(field Field) *Population {
	switch field {
	case Code:
		return &c.code
	case Manual:
		return &c.manual
	default:
		return &c.prose
	}
}

// taskSeq returns the sequence at which a key's task stands in tasks, or 0.
func (c *catalog) taskSeq(key event.Key) uint64 {
	if key.Kind != event.KindTask && key.Kind != event.KindResult {
		return 0
	}
	if results := c.find(event.KindResult, key.ID); results != nil {
		return results.counting().seq
	}
	if task := c.find(event.KindTask, key.ID); task != nil {
		return task.records[0].seq
	}
	return 0
}

// followTask brings what depends on both a task's definition and its results up to date, after one has changed.
func (c *catalog) followTask(key event.Key, was uint64) {
	now := c.taskSeq(key)
	if task := c.find(event.KindTask, key.ID); task != nil {
		task.finished = c.find(event.KindResult, key.ID) != nil
	}
	if at, found := slices.BinarySearch(c.tasks, was); found {
		c.tasks = slices.Delete(c.tasks, at, at+1)
	}
	if at, _ := slices.BinarySearch(c.tasks, now); now > 0 {
		c.tasks = slices.Insert(c.tasks, at, now)
	}
}

func inDocumentOrder(a, b *Record) int {
	return cmp.Or(cmp.Compare(a.firstPart, b.firstPart), cmp.Compare(a.seq, b.seq))
}

func (c *catalog) setSearchable(r *Record, searchable bool) {
	population := c.populationOf(r.Field())
	for ordinal := r.first; ordinal < r.end(); ordinal++ {
		length := c.passages[ordinal].length
		switch was := c.lengths[ordinal] > 0; {
		case searchable && !was && length > 0:
			c.lengths[ordinal] = length
			population.Passages++
			population.Words += int64(length)
		case !searchable && was:
			c.lengths[ordinal] = 0
			population.Passages--
			population.Words -= int64(length)
			c.hidings, c.hidden = c.hidings+1, append(c.hidden, ordinal)
		}
	}
}

func (c *catalog) addDocument(e entry) *Document {
	d := &Document{Key: e.key, thread: e.thread, place: e.place}
	if c.documents == nil {
		c.documents, c.threads = document.Table[*Document]{}, map[string][]*Document{}
	}
	c.documents.Put(d.Key, d)
	if d.Kind == event.KindMessage {
		turns, at := c.turnsAround(d)
		c.threads[d.thread] = slices.Insert(turns, at, d)
	}
	return d
}

func (c *catalog) removeDocument(d *Document) {
	delete(c.documents[d.Kind], d.ID)
	if d.Kind == event.KindMessage {
		turns, at := c.turnsAround(d)
		c.threads[d.thread] = slices.Delete(turns, at, at+1)
		if len(turns) == 1 {
			delete(c.threads, d.thread)
		}
	}
}

// turnsAround returns a message's conversation, and its place there.
func (c *catalog) turnsAround(d *Document) (turns []*Document, at int) {
	turns = c.threads[d.thread]
	at, _ = slices.BinarySearchFunc(turns, d.place, func(turn *Document, place uint64) int {
		return cmp.Compare(turn.place, place)
	})
	return turns, at
}

// liveEntries describes those of the records that have not been removed. The copies are safe to read without the lock.
func (c *catalog) liveEntries(records []*Record) []entry {
	entries := make([]entry, 0, len(records))
	for _, r := range records {
		if d := r.document; d != nil {
			copied := *r
			e := entry{key: d.Key, thread: d.thread, place: d.place, record: &copied}
			for _, p := range c.passages[r.first:r.end()] {
				e.extents = append(e.extents, p.extent)
			}
			entries = append(entries, e)
		}
	}
	return entries
}

// catalogBytes estimates the catalog's memory.
func (c *catalog) catalogBytes() int {
	const recordBytes, passageBytes = 316, 18
	return c.records*recordBytes + cap(c.passages)*passageBytes
}
