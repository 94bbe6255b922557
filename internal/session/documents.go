package session

import (
	"cmp"
	"iter"
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Version is one event of a document: all of it, a part, or one of a task's results.
type Version struct {
	Seq uint64
	// Attempt is the highest that a task has had, or the one that a result belongs to. Stated is what a result named, if any.
	Attempt, Stated int32
	// Outcome is what a result says of its attempt.
	Outcome Outcome
	// Synced marks a file that publisher sync looks after.
	Synced bool
}

// history is every event that has had a document's key, oldest first.
type history struct {
	Versions []Version
	// Gone counts the first of them, which have been replaced or forgotten.
	Gone int
	// ErasedAt is the last erasure of the document.
	ErasedAt uint64
}

func (h *history) current() []Version { return h.Versions[h.Gone:] }

// obsolete is a version of a synced file, and the event that replaced or forgot it.
type obsolete struct{ Seq, By uint64 }

// addVersion stores the input that is being applied, in place of what it replaces.
func (s *State) addVersion(input event.Input, version Version) {
	version.Seq = s.Last.Seq
	for _, replaced := range s.History.Select(document.Removes(version.Seq, input)) {
		s.remove(replaced)
	}
	key, _ := document.KeyOf(version.Seq, input)
	h := s.History[key.Kind][key.ID]
	if h == nil {
		h = &history{}
		s.History.Put(key, h)
	}
	h.Versions = append(h.Versions, version)
	if task, isTask := input.(event.Task); isTask && !document.IsRemembered(task) {
		h.Gone = len(h.Versions)
	}
}

func (s *State) remove(h *history) {
	for _, version := range h.current() {
		s.change.Removed = append(s.change.Removed, version.Seq)
		if version.Synced {
			s.Obsolete = append(s.Obsolete, obsolete{Seq: version.Seq, By: s.Last.Seq})
		}
	}
	h.Gone = len(h.Versions)
}

func (s *State) forgetDocuments(forget event.Forget) {
	for _, h := range s.History.Select(document.Forgets(forget)) {
		s.remove(h)
		if forget.Erase {
			h.ErasedAt = s.Last.Seq
		}
	}
	s.ForgetAt = s.Last.Seq
	if forget.Erase {
		s.ErasedAt = s.Last.Seq
	}
	if forget.All {
		s.forgetEverything(forget.Erase)
	}
}

// Document returns the events that make up a document, or none if the session does not hold it.
func (s *State) Document(key event.Key) []Version {
	if h := s.History[key.Kind][key.ID]; h != nil {
		return h.current()
	}
	return nil
}

// Documents yields what the session holds, in no order, each document with the events that make it up.
func (s *State) Documents() iter.Seq2[event.Key, []Version] {
	return func(yield func(event.Key, []Version) bool) {
		for key, h := range s.History.Select(document.Selection{All: true}) {
			if len(h.current()) > 0 && !yield(key, h.current()) {
				return
			}
		}
	}
}

// Resolve returns an applied input as an index should take it: a task or result names its attempt. It returns nil for a document
// that has since been erased, or forgotten with its whole session, so that a new index does not store it again.
func (s *State) Resolve(seq uint64, input event.Input) event.Input {
	key, isDocument := document.KeyOf(seq, input)
	if !isDocument {
		return input
	}
	h := s.History[key.Kind][key.ID]
	if h == nil || seq < h.ErasedAt {
		return nil
	}
	at, found := slices.BinarySearchFunc(h.Versions, seq, func(v Version, seq uint64) int { return cmp.Compare(v.Seq, seq) })
	if !found {
		return nil
	}
	switch input := input.(type) {
	case event.Task:
		input.Attempt = int(h.Versions[at].Attempt)
		return input
	case event.Result:
		input.Attempt = int(h.Versions[at].Attempt)
		return input
	}
	return input
}

// Carrying lists the inputs before a sequence that hold the bytes of what a forget names, oldest first. Some may have
// left the log. Valid forgets are left out: they hold only ids, and an absent worker must still find them.
func (s *State) Carrying(forget event.Forget, before uint64) []uint64 {
	seqs := s.formerNamed(forget)
	named := document.Forgets(forget)
	for _, h := range s.History.Select(named) {
		for _, version := range h.Versions {
			seqs = append(seqs, version.Seq)
		}
	}
	for _, invalid := range s.Invalid.Select(byTypeOfEvent(named)) {
		seqs = append(seqs, invalid...)
	}
	if forget.All {
		seqs = append(seqs, s.Nameless...)
	}
	slices.Sort(seqs)
	end, _ := slices.BinarySearch(seqs, before)
	return seqs[:end]
}

// Prunable lists the versions of synced files that were replaced or forgotten up to a sequence.
func (s *State) Prunable(through uint64) []uint64 {
	var seqs []uint64
	for _, old := range s.Obsolete {
		if old.By > through {
			break
		}
		seqs = append(seqs, old.Seq)
	}
	slices.Sort(seqs)
	return seqs
}

// Pruned says that what [State.Prunable] listed has left the log.
func (s *State) Pruned(through uint64) {
	s.Obsolete = slices.DeleteFunc(s.Obsolete, func(old obsolete) bool { return old.By <= through })
}
