// Package store holds one session's documents: a catalog in memory, and their text and postings in a buffer and in
// Bleve. It takes no lock of its own. Any number of readers may use a [State], or one writer.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrDamaged says that what the disk holds cannot be trusted.
var ErrDamaged = errors.New("the index is damaged")

// Position is an event's place in the log, and the time at which it was stored.
type Position struct {
	Seq  uint64
	Time time.Time
}

// State is an open index. A passage's postings and text are in one of three places, by its ordinal: on disk, in the
// buffer being flushed, or in the fresh buffer.
type State struct {
	catalog
	position Position

	disk *disk
	// stored is the checkpoint that the disk has reached. Ordinals below stored.Passages are read from there.
	stored checkpoint
	cache  postingsCache
	flush  *flush
	fresh  *buffer
}

// New returns an empty state, which makes dir when it first flushes.
func New(dir string, shared *Shared) *State {
	return &State{disk: &disk{dir: dir, shared: shared}, fresh: &buffer{}}
}

// Load reads the catalog from disk.
func (s *State) Load() error { return guard(s.load) }

func (s *State) load() error {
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
	s.fresh, s.hidden = &buffer{first: stored.Passages, hidings: s.hidings}, nil
	return nil
}

// Position returns the position of the last committed change.
func (s *State) Position() Position { return s.position }

// Damage returns the error that put the disk out of use in the background, if any.
func (s *State) Damage() error { return s.disk.damage() }

// Commit makes a planned change. One that forgets everything belongs on a new state. It returns the passages that can
// no longer be found.
func (s *State) Commit(at Position, c Change) (hidden []uint32) {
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
	s.Tend()
	hidden, s.hidden = s.hidden, nil
	return hidden
}

// Tend takes in a finished flush, and starts the next one when it is due.
func (s *State) Tend() {
	if s.flush != nil && s.flush.succeeded() {
		s.cache.extend(s.flush.buffer, &s.catalog)
		for _, r := range s.flush.buffer.records {
			r.body = nil
		}
		s.stored, s.flush = s.flush.checkpoint, nil
	}
	if s.fresh.holds(1) {
		s.StartFlush()
	}
}

// StartFlush begins to write the fresh buffer, unless a flush is running.
func (s *State) StartFlush() {
	if s.flush != nil {
		return
	}
	next := checkpoint{Version: formatVersion, Position: s.position, Passages: uint32(len(s.passages)), Records: s.records}
	s.flush = startFlush(s.disk, s.fresh, s.liveEntries(s.fresh.records), next)
	s.fresh = &buffer{first: next.Passages, hidings: s.hidings}
}

// Flush writes all that is buffered. A session that has never held a document gets no folder.
func (s *State) Flush(ctx context.Context) error {
	for ctx.Err() == nil {
		if s.flush == nil {
			if s.position.Seq == s.stored.Position.Seq || s.records == 0 && s.stored.Position.Seq == 0 {
				return nil
			}
			s.StartFlush()
		}
		if err := s.flush.wait(ctx); err != nil {
			return err
		}
		s.Tend()
	}
	return ctx.Err()
}

// Stall returns nil unless the writer has outrun the disk. It then returns a function that waits for the running flush,
// and needs no lock.
func (s *State) Stall() func(context.Context) error {
	if s.flush == nil || !s.fresh.holds(MaxBufferedBatches) {
		return nil
	}
	return s.flush.wait
}

// WorthFlushing reports whether writing the buffers would be cheaper than replaying them.
func (s *State) WorthFlushing() bool { return s.flush != nil || s.fresh.bytes >= TinyBufferBytes }

// Close lets go of the files, and drops what has not been flushed.
func (s *State) Close() error {
	if s.flush != nil {
		s.flush.stop()
	}
	return s.disk.close()
}

// bodyOf reads a record's text.
func (s *State) bodyOf(r *Record) (*body, error) {
	if r.body != nil {
		return r.body, nil
	}
	return s.disk.readBody(r.first)
}

// Usage estimates the heap that the state holds, and counts its open files.
func (s *State) Usage() (bytes, files int) {
	const emptyIndexBytes = 2 << 10
	bytes = emptyIndexBytes + s.catalogBytes() + s.cache.size() + s.fresh.bytes
	if s.flush != nil {
		bytes += s.flush.buffer.bytes
	}
	return bytes, s.disk.openFiles()
}
