package index

import (
	"cmp"
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// catalog is what an index keeps in memory of every live document: all that ranking needs, and no text.
// It depends only on the live records, not on the order in which they came and went.
type catalog struct {
	// documents is keyed by kind, then id.
	documents map[string]map[string]*document
	// threads holds each conversation's messages, in order.
	threads map[string][]*document

	// passages and lengths are indexed by ordinal, which numbers passages in order of arrival and is never reused.
	// A length counts words, and is 0 for a passage that cannot be found.
	passages []passage
	lengths  []uint16

	records int
	// files counts the records of files, and chunks their passages.
	files, chunks int
	// searchable counts the passages that can be found, and totalLength their words.
	searchable  int
	totalLength int64
	// hidings counts the times that passages stopped being searchable.
	hidings uint64
}

// document is everything under one key.
type document struct {
	event.Key
	// records holds the parts in order, or a task's results in order of arrival.
	records []*record
	// thread and place put a message in its conversation.
	thread string
	place  uint64
}

// record is the text of one event, or of several small parts.
type record struct {
	document *document // nil once it is removed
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
	// unlisted marks a task that is kept only for its attempt.
	unlisted bool
	// from and file are nil for most records.
	from *provenance
	file *file
}

func (r *record) end() uint32 { return r.first + r.count }

// passage is the unit of ranking: a stretch of a record's text.
type passage struct {
	record *record
	extent
}

// extent is where a passage ends in its record's text, and its length in words.
type extent struct {
	endByte uint32
	length  uint16
}

// entry is all that the catalog needs to take in a record.
type entry struct {
	key     event.Key
	thread  string
	place   uint64
	record  *record
	extents []extent
}

func (c *catalog) find(kind, id string) *document { return c.documents[kind][id] }

// grow makes room for the ordinals below end.
func (c *catalog) grow(end uint32) {
	more := int(end) - len(c.passages)
	c.passages = append(c.passages, make([]passage, more)...)
	c.lengths = append(c.lengths, make([]uint16, more)...)
}

func (c *catalog) attach(e entry) {
	d, r := c.find(e.key.Kind, e.key.ID), e.record
	if d == nil {
		d = c.addDocument(e)
	}
	r.document = d
	for i, x := range e.extents {
		c.passages[r.first+uint32(i)] = passage{record: r, extent: x}
	}
	c.records++
	c.countFile(r, 1)

	// Of a task's results, only the one that counts can be found.
	if d.Kind == event.KindResult && len(d.records) > 0 {
		c.setSearchable(d.counting(), false)
	}
	at, _ := slices.BinarySearchFunc(d.records, r, inDocumentOrder)
	d.records = slices.Insert(d.records, at, r)
	if d.Kind == event.KindResult {
		r = d.counting()
	}
	c.setSearchable(r, true)
}

func (c *catalog) detach(r *record) {
	d := r.document
	c.setSearchable(r, false)
	clear(c.passages[r.first:r.end()])
	c.records--
	c.countFile(r, -1)
	r.document = nil

	at, _ := slices.BinarySearchFunc(d.records, r, inDocumentOrder)
	if d.records = slices.Delete(d.records, at, at+1); len(d.records) == 0 {
		c.removeDocument(d)
	}
}

func inDocumentOrder(a, b *record) int {
	return cmp.Or(cmp.Compare(a.firstPart, b.firstPart), cmp.Compare(a.seq, b.seq))
}

func (c *catalog) setSearchable(r *record, searchable bool) {
	for ordinal := r.first; ordinal < r.end(); ordinal++ {
		length := c.passages[ordinal].length
		switch was := c.lengths[ordinal] > 0; {
		case searchable && !was && length > 0:
			c.lengths[ordinal] = length
			c.searchable++
			c.totalLength += int64(length)
		case !searchable && was:
			c.lengths[ordinal] = 0
			c.searchable--
			c.totalLength -= int64(length)
			c.hidings++
		}
	}
}

func (c *catalog) addDocument(e entry) *document {
	d := &document{Key: e.key, thread: e.thread, place: e.place}
	if c.documents == nil {
		c.documents, c.threads = map[string]map[string]*document{}, map[string][]*document{}
	}
	if c.documents[d.Kind] == nil {
		c.documents[d.Kind] = map[string]*document{}
	}
	c.documents[d.Kind][d.ID] = d
	if d.Kind == event.KindMessage {
		turns, at := c.turnsAround(d)
		c.threads[d.thread] = slices.Insert(turns, at, d)
	}
	return d
}

func (c *catalog) removeDocument(d *document) {
	delete(c.documents[d.Kind], d.ID)
	if d.Kind == event.KindMessage {
		turns, at := c.turnsAround(d)
		if c.threads[d.thread] = slices.Delete(turns, at, at+1); len(turns) == 1 {
			delete(c.threads, d.thread)
		}
	}
}

// turnsAround returns a message's conversation, and its place there.
func (c *catalog) turnsAround(d *document) (turns []*document, at int) {
	turns = c.threads[d.thread]
	at, _ = slices.BinarySearchFunc(turns, d.place, func(turn *document, place uint64) int {
		return cmp.Compare(turn.place, place)
	})
	return turns, at
}

// counting returns the record that stands for a task's result. A late report of an early attempt does not.
func (d *document) counting() *record {
	best := d.records[0]
	for _, r := range d.records[1:] {
		if r.attempt >= best.attempt {
			best = r
		}
	}
	return best
}

// recordAt returns the place of the record that holds a part, or where it would go.
func (d *document) recordAt(part int) (at int, found bool) {
	at, _ = slices.BinarySearchFunc(d.records, part, func(r *record, part int) int { return cmp.Compare(r.lastPart, part) })
	return at, at < len(d.records) && d.records[at].firstPart <= part
}

// liveEntries describes those of the records that have not been removed. The copies are safe to read without the lock.
func (c *catalog) liveEntries(records []*record) []entry {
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
	const recordBytes, passageBytes = 260, 18
	return c.records*recordBytes + cap(c.passages)*passageBytes
}
