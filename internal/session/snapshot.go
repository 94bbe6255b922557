package session

import (
	"compress/gzip"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"slices"
	"time"
)

// snapshotVersion changes whenever the same events would give another state.
const snapshotVersion = "4"

// Write saves the state, so that [Read] can take the place of applying its events again. The compression is for its checksum.
func (s *State) Write(to io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	zipped.Comment = snapshotVersion
	saved := s.facts
	saved.Tasks = maps.Clone(s.Tasks)
	// An id that nothing refers to may be from the body of a task that has been erased.
	maps.DeleteFunc(saved.Tasks, func(id string, t *Task) bool {
		_, known := s.Task(id)
		return !known && t.LastClaim == 0 && t.ForgottenAt == 0
	})
	return errors.Join(gob.NewEncoder(zipped).Encode(saved), zipped.Close())
}

// Read returns a saved state. It fails if that is damaged, or is not what [New] with this limit would have come to.
func Read(from io.Reader, waitLimit time.Duration) (*State, error) {
	zipped, err := gzip.NewReader(from)
	if err != nil {
		return nil, err
	}
	s := New(0)
	if err := gob.NewDecoder(zipped).Decode(&s.facts); err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, zipped); err != nil { // the checksum comes last
		return nil, err
	}
	if zipped.Comment != snapshotVersion || s.WaitLimit != waitLimit {
		return nil, errors.New("it was saved by another version, or with another wait limit")
	}
	s.ids = slices.Collect(maps.Keys(s.Tasks))
	for _, t := range s.Tasks {
		for _, id := range t.DependsOn {
			s.Tasks[id].namedBy++
		}
		if t.Run != nil {
			s.touch(t.ID)
			s.running += int(min(t.Run.Holder, 1))
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(s.Waits)) {
		if w := s.Waits[seq]; !w.HasEnded() {
			s.link(w)
		}
	}
	return s, nil
}
