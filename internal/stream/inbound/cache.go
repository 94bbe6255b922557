package inbound

import (
	"sync"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// generationBytes bounds each half of a [Cache].
const generationBytes = 16 << 20

// Cache lets a worker decode an input once, although it is given the input twice: by its follower, and by the consumer
// that it shares with other workers. It is safe for concurrent use, and good for one incarnation of the stream.
type Cache struct {
	Namespace subject.Namespace

	mu           sync.Mutex
	newer, older map[uint64]*Event
	newerBytes   int
}

// Read returns the same event to the first two callers who have the same record.
func (c *Cache) Read(record journal.Record) *Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, generation := range []map[uint64]*Event{c.newer, c.older} {
		if e := generation[record.Seq]; e != nil && e.Time.Equal(record.Time) {
			delete(generation, record.Seq)
			return e
		}
	}
	if c.newer == nil || c.newerBytes > generationBytes {
		c.rotate()
	}
	e := Read(c.Namespace, record)
	c.newer[record.Seq] = e
	c.newerBytes += e.Bytes()
	return e
}

// Age lets go of the events that have been waiting since the call before: another worker has been given those.
func (c *Cache) Age() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rotate()
}

func (c *Cache) rotate() {
	c.older = c.newer
	c.newer = map[uint64]*Event{}
	c.newerBytes = 0
}

// Bytes is what an event counts for in a queue.
func (e *Event) Bytes() int {
	const overheadBytes = 400
	return len(e.Data) + overheadBytes
}
