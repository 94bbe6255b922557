package index

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/internal/semantic"
)

// state is an open index. A passage's postings and text are in one of three places, by its ordinal: on disk, in the
// buffer being flushed, or in the fresh buffer.
type state struct {
	catalog
	position Position

	disk *disk
	// stored is the checkpoint that the disk has reached. Ordinals below stored.Passages are read from there.
	stored checkpoint
	cache  postingsCache
	flush  *flush
	fresh  *buffer
	// vectors is nil without an embedder.
	vectors *semantic.Session
}

func newState(d *disk) *state {
	return &state{disk: d, fresh: &buffer{}}
}

// load reads the catalog from disk.
func (s *state) load() error {
	stored, entries, err := s.disk.load()
	if err != nil {
		return err
	}
	if len(entries) != stored.Records {
		return fmt.Errorf("it holds %d records of %d", len(entries), stored.Records)
	}
	s.stored, s.position = stored, stored.Position
	s.grow(stored.Passages)
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.record.first, b.record.first) })
	for _, e := range entries {
		s.attach(e)
	}
	s.fresh = &buffer{first: stored.Passages, hidings: s.hidings}
	s.updateVectors(nil)
	return nil
}

// commit makes a planned change.
func (s *state) commit(at Position, c change) {
	for _, r := range c.remove {
		s.detach(r)
		s.fresh.remove(r)
	}
	for _, d := range c.add {
		d.record.first = uint32(len(s.passages))
		s.grow(d.record.end())
		s.attach(d.entry)
		s.fresh.add(d)
	}
	s.position = at
	s.updateVectors(c.remove)
	s.tend()
}

// tend takes in a finished flush, and starts the next one when it is due.
func (s *state) tend() {
	if s.flush != nil && s.flush.succeeded() {
		s.cache.extend(s.flush.buffer, &s.catalog)
		for _, r := range s.flush.buffer.records {
			r.body = nil
		}
		s.stored, s.flush = s.flush.checkpoint, nil
	}
	if s.flush == nil && s.fresh.holds(1) {
		s.startFlush()
	}
}

func (s *state) startFlush() {
	next := checkpoint{Version: formatVersion, Position: s.position, Passages: uint32(len(s.passages)), Records: s.records}
	s.flush = startFlush(s.disk, s.fresh, s.liveEntries(s.fresh.records), next)
	s.fresh = &buffer{first: next.Passages, hidings: s.hidings}
}

// flushNow writes all that is buffered. A session that has never held a document gets no folder.
func (s *state) flushNow(ctx context.Context) error {
	for ctx.Err() == nil {
		if s.flush == nil {
			if s.position.Seq == s.stored.Position.Seq || s.records == 0 && s.stored.Position.Seq == 0 {
				return nil
			}
			s.startFlush()
		}
		if err := s.flush.wait(ctx); err != nil {
			return err
		}
		s.tend()
	}
	return ctx.Err()
}

func (s *state) close() error {
	if s.vectors != nil {
		s.vectors.Close()
	}
	if s.flush != nil {
		s.flush.stop()
	}
	return s.disk.close()
}

// bodyOf reads a record's text.
func (s *state) bodyOf(r *record) (*body, error) {
	if r.body != nil {
		return r.body, nil
	}
	return s.disk.readBody(r.first)
}

func (s *state) usage() usage {
	const emptyIndexBytes = 2 << 10
	bytes := emptyIndexBytes + s.catalogBytes() + s.cache.size() + s.fresh.bytes
	if s.flush != nil {
		bytes += s.flush.buffer.bytes
	}
	if s.vectors != nil {
		bytes += s.vectors.MemoryBytes()
	}
	return usage{memoryBytes: int64(bytes), files: s.disk.openFiles()}
}
