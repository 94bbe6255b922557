package document

import (
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxSuccessors bounds the documents that are given in the place of one. The newest are kept.
const maxSuccessors = 3

// Overrules reports whether a document's supersedes entry names another. It does not matter which came first, so a folder
// of decisions may be published in any order. No document overrules itself, nor a result its own task.
func Overrules(by, entry, other event.Key) bool {
	isOwnTask := by.Kind == event.KindResult && other == event.Key{Kind: event.KindTask, ID: by.ID}
	return Selection{Key: entry}.Names(other) && other != by && !isOwnTask
}

// Succession finds what holds in a document's place. It remembers its answers, so it is good until a document changes.
type Succession[D comparable] struct {
	// Overruling returns the documents that overrule one directly.
	Overruling func(D) []D
	// NewestFirst is a total order.
	NewestFirst func(a, b D) int

	successors map[D][]D
	// path holds the documents that are being visited, and places where each stands in it.
	path   []D
	places map[D]int
}

// Successors returns the ends of the chains that start at a document, newest first: the document itself, if it holds. Of
// documents that overrule each other in a circle, the newest holds.
func (s *Succession[D]) Successors(d D) []D {
	if s.successors == nil {
		s.successors, s.places = map[D][]D{}, map[D]int{}
	}
	if s.successors[d] == nil {
		s.visit(d)
	}
	return s.successors[d]
}

// visit is Tarjan's search for circles. It returns the earliest place on the path that the document leads back to.
func (s *Succession[D]) visit(d D) (earliest int) {
	place := len(s.path)
	earliest, s.places[d], s.path = place, place, append(s.path, d)
	for _, next := range s.Overruling(d) {
		if at, onPath := s.places[next]; onPath {
			earliest = min(earliest, at)
		} else if s.successors[next] == nil {
			earliest = min(earliest, s.visit(next))
		}
	}
	if earliest == place {
		s.settle(s.path[place:])
		s.path = s.path[:place]
	}
	return earliest
}

// settle gives a circle, or a single document, the successors of all that overrules it from outside.
func (s *Succession[D]) settle(circle []D) {
	var successors []D
	for _, d := range circle {
		for _, next := range s.Overruling(d) {
			successors = append(successors, s.successors[next]...)
		}
	}
	if successors == nil {
		successors = []D{slices.MinFunc(circle, s.NewestFirst)}
	}
	slices.SortFunc(successors, s.NewestFirst)
	successors = slices.Compact(successors)
	successors = slices.Clone(successors[:min(len(successors), maxSuccessors)])
	for _, d := range circle {
		s.successors[d] = successors
		delete(s.places, d)
	}
}
