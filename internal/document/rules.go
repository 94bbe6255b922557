// Package document says which document an event makes, and what a session holds after it. It also cuts documents into
// parts, and finds those that a brief quotes.
package document

import (
	"iter"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Selection names documents of a session. The zero value names none.
type Selection struct {
	// Key names one document, or with no kind, each that has the id.
	event.Key
	All bool
}

// Forgets returns what a forget names.
func Forgets(forget event.Forget) Selection {
	return Selection{Key: event.Key{Kind: forget.Kind, ID: forget.ID}, All: forget.All}
}

// Removes returns what the input at seq takes out of its session, before it adds its own document. A forget removes what
// it names, and a task or a whole document replaces its earlier version. A part adds to its document. A result removes
// nothing either: it stands beside the task's other results, and [Counts] says which of them is shown.
func Removes(seq uint64, input event.Input) Selection {
	switch input := input.(type) {
	case event.Forget:
		return Forgets(input)
	case event.Knowledge:
		if input.Part > 0 {
			return Selection{}
		}
	case event.Result:
		return Selection{}
	}
	key, _ := KeyOf(seq, input)
	return Selection{Key: key}
}

// Names reports whether a document is among the selected.
func (s Selection) Names(key event.Key) bool {
	return s.All || s.ID != "" && s.ID == key.ID && (s.Kind == "" || s.Kind == key.Kind)
}

// IsRemembered reports whether a task's definition is a document.
func IsRemembered(task event.Task) bool { return task.Remember == nil || *task.Remember }

// IsFileKind reports the kinds that a sync publishes. Replacing a document of one leaves no trace of the earlier version,
// as replacing a message would.
func IsFileKind(kind string) bool {
	return kind == event.KindCode || kind == event.KindContext || kind == event.KindLearning
}

// IsSynced reports a file that publisher sync looks after, whose old versions may be removed from the log.
func IsSynced(file event.Knowledge) bool {
	return file.Source == event.SourceSync && file.ID != "" && IsFileKind(file.Kind)
}

// Counts reports whether a result takes over from an earlier one. A late report of an early attempt does not.
func Counts(attempt, earlier int) bool { return attempt >= earlier }

// Table holds something for each document of a session, by kind and then by id.
type Table[T any] map[string]map[string]T

// Put adds or replaces a document's value.
func (t Table[T]) Put(key event.Key, value T) {
	if t[key.Kind] == nil {
		t[key.Kind] = map[string]T{}
	}
	t[key.Kind][key.ID] = value
}

// Select yields the selected documents, in no order. They may be deleted meanwhile.
func (t Table[T]) Select(s Selection) iter.Seq2[event.Key, T] {
	return func(yield func(event.Key, T) bool) {
		for kind, values := range t {
			if key := (event.Key{Kind: kind, ID: s.ID}); !s.All {
				if value, found := values[s.ID]; found && s.Names(key) && !yield(key, value) {
					return
				}
				continue
			}
			for id, value := range values {
				if !yield(event.Key{Kind: kind, ID: id}, value) {
					return
				}
			}
		}
	}
}

// Remove deletes the selected documents, and returns their values.
func (t Table[T]) Remove(s Selection) (removed []T) {
	for key, value := range t.Select(s) {
		removed = append(removed, value)
		delete(t[key.Kind], key.ID)
	}
	return removed
}
