// Package store holds one session's documents: a catalog in memory, and their text and postings in a buffer and on
// disk. It takes no lock of its own. Any number of readers may use a [State], or one writer.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// State is an open index. A passage's postings and text are in one of three places, by its ordinal: on disk, in the
// buffer being flushed, or in the fresh buffer.
type State struct {
	catalog
	position event.Position

	disk *disk.Index
	// stored is the checkpoint that the disk has reached. Ordinals below stored.Passages are read from there.
	stored checkpoint
	cache  postingsCache
	flush  *flush
	fresh  *buffer
}

// New returns an empty state, which makes dir when it first flushes.
func New(dir string, shared *disk.Shared) *State {
	return &State{disk: disk.New(dir, shared), fresh: &buffer{}}
}

// Load reads the catalog from disk.
func (s *State) Load() error {
	stored, encoded, failure := s.disk.Load()
	if stored == nil {
		return failure
	}
	if err := json.Unmarshal(stored, &s.stored); err != nil {
		return fmt.Errorf("read the checkpoint: %w", err)
	}
	if s.stored.Version != formatVersion {
		return fmt.Errorf("its version is %q, not %q", s.stored.Version, formatVersion)
	}
	if failure != nil { // only now, as an index of another version may lack what this one reads
		return failure
	}
	if len(encoded) != s.stored.Records {
		return fmt.Errorf("it holds %d records of %d", len(encoded), s.stored.Records)
	}
	entries := make([]entry, len(encoded))
	for i, data := range encoded {
		var err error
		if entries[i], err = decodeEntry(data); err != nil {
			return err
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.record.first, b.record.first) })
	s.grow(s.stored.Passages)
	for _, e := range entries {
		s.attach(e)
	}
	s.position = s.stored.Position
	s.fresh = &buffer{first: s.stored.Passages, hidings: s.hidings}
	s.hidden = nil
	return nil
}

// Position returns the position of the last committed change.
func (s *State) Position() event.Position { return s.position }

// Damage returns the error that put the disk out of use in the background, if any.
func (s *State) Damage() error { return s.disk.Damage() }

// Commit makes a planned change. One that forgets everything belongs on a new state. It returns the passages that can
// no longer be found.
func (s *State) Commit(at event.Position, c Change) (hidden []uint32) {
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
	if s.flush != nil && s.flush.hasEnded() && s.flush.err == nil {
		s.cache.extend(s.flush.buffer, &s.catalog)
		for _, r := range s.flush.buffer.records {
			r.body = nil
		}
		s.stored = s.flush.checkpoint
		s.flush = nil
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

// HasRoomWithoutDisk reports whether the buffer may still grow while the disk refuses to be written, so that briefs go on.
func (s *State) HasRoomWithoutDisk() bool { return s.fresh.bytes < maxUnwrittenBytes }

// FlushRemovals returns nil if the disk knows of all that was removed by a sequence. Otherwise it sees that a flush is
// running, and returns a function that waits for it and needs no lock.
func (s *State) FlushRemovals(through uint64) func(context.Context) error {
	s.Tend()
	isUnwritten := s.flush == nil && s.stored.Position.Seq == 0
	if isUnwritten || s.stored.Position.Seq >= through {
		return nil
	}
	s.StartFlush()
	return s.flush.wait
}

// Compact removes the bytes of the records whose removal has been flushed. It needs no lock.
func (s *State) Compact(ctx context.Context) error { return s.disk.Compact(ctx) }

// WorthFlushing reports whether writing the buffers would be cheaper than replaying them.
func (s *State) WorthFlushing() bool { return s.flush != nil || s.fresh.bytes >= TinyBufferBytes }

// Close lets go of the files, and drops what has not been flushed.
func (s *State) Close() error { return s.disk.Close() }

// bodyOf reads a record's text.
func (s *State) bodyOf(r *Record) (*body, error) {
	if r.body != nil {
		return r.body, nil
	}
	data, err := s.disk.Body(r.first)
	if err != nil {
		return nil, err
	}
	return decodeBody(data)
}

// Usage estimates the heap that the state holds, and counts its open files.
func (s *State) Usage() (bytes, files int) {
	const emptyIndexBytes = 2 << 10
	bytes = emptyIndexBytes + s.catalogBytes() + s.cache.size() + s.fresh.bytes
	if s.flush != nil {
		bytes += s.flush.buffer.bytes
	}
	return bytes, s.disk.OpenFiles()
}
