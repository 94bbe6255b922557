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

// Succession finds what holds in a document's place. It remembers its answers, so it is good until a document changes, but
// for a change that [Succession.Extend] takes.
type Succession[D comparable] struct {
	// Overruling returns the documents that overrule one directly.
	Overruling func(D) []D
	// NewestFirst is a total order.
	NewestFirst func(a, b D) int

	successors map[D]*Ends[D]
	// path holds the documents that are being visited, and places where each stands in it.
	path   []D
	places map[D]int
}

// Ends is where the chains that start at a document end. All the links of a plain chain share one.
type Ends[D comparable] struct {
	// Documents is newest first. It has the document itself, if that holds.
	Documents []D
	// isTangled says that a circle or a fork leads here.
	isTangled bool
}

// Successors returns a document's ends. Of documents that overrule each other in a circle, the newest holds.
func (s *Succession[D]) Successors(d D) *Ends[D] {
	if s.successors == nil {
		s.successors, s.places = map[D]*Ends[D]{}, map[D]int{}
	}
	if s.successors[d] == nil {
		s.visit(d)
	}
	return s.successors[d]
}

// Extend takes a new last link of a chain, and reports whether it could. Nothing must overrule next, and it must overrule only
// last, which nothing else does. So a rule that changes often does not have its whole past gone through each time.
func (s *Succession[D]) Extend(last, next D) bool {
	ends := s.successors[last]
	if ends == nil { // no answer depends on it
		return true
	}
	if ends.isTangled {
		return false
	}
	ends.Documents = []D{next}
	s.successors[next] = ends
	return true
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
	var outside []*Ends[D]
	for _, d := range circle {
		for _, next := range s.Overruling(d) {
			if ends := s.successors[next]; ends != nil {
				outside = append(outside, ends)
			}
		}
	}
	var ends *Ends[D]
	switch len(outside) {
	case 0:
		ends = &Ends[D]{Documents: []D{slices.MinFunc(circle, s.NewestFirst)}, isTangled: len(circle) > 1}
	case 1:
		ends = outside[0]
	default:
		ends = s.merge(outside)
	}
	for _, d := range circle {
		s.successors[d] = ends
		delete(s.places, d)
	}
}

func (s *Succession[D]) merge(branches []*Ends[D]) *Ends[D] {
	var all []D
	for _, branch := range branches {
		branch.isTangled = true
		all = append(all, branch.Documents...)
	}
	slices.SortFunc(all, s.NewestFirst)
	all = slices.Compact(all)
	return &Ends[D]{Documents: slices.Clone(all[:min(len(all), maxSuccessors)]), isTangled: true}
}
