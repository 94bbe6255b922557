package waiting

import (
	"cmp"
	"iter"
	"slices"
)

// cycleThrough returns the waits that wait for themselves by way of a new one, in the order of the log.
//
// It looks at what the new one waits for, and at what waits for it, with a budget that doubles until either search is
// complete. So it costs what the smaller side does, and nothing much for a graph that is published in order or in reverse.
func cycleThrough(added *wait) []*wait {
	for budget := 16; ; budget *= 2 {
		for _, way := range [][2]neighbours{{dependentsOf, dependenciesOf}, {dependenciesOf, dependentsOf}} {
			reached, complete := reach(added, way[0], budget, nil)
			if !complete {
				continue
			}
			if !reached[added] {
				return nil
			}
			both, _ := reach(added, way[1], -1, reached)
			members := make([]*wait, 0, len(both))
			for member := range both {
				members = append(members, member)
			}
			slices.SortFunc(members, func(a, b *wait) int { return cmp.Compare(a.seq, b.seq) })
			return members
		}
	}
}

// neighbours yields the waits next to one. It may yield nil, or one that has ended, for work that found nothing.
type neighbours func(*wait) iter.Seq[*wait]

func dependenciesOf(w *wait) iter.Seq[*wait] {
	return func(yield func(*wait) bool) {
		for _, dependency := range w.dependsOn {
			if !yield(nil) {
				return
			}
			for _, other := range dependency.waits.waits {
				if isUnmet(dependency.outcome) && !yield(other) {
					return
				}
			}
		}
	}
}

func dependentsOf(w *wait) iter.Seq[*wait] {
	if !isUnmet(w.node.outcome) {
		return slices.Values([]*wait(nil))
	}
	return slices.Values(w.node.dependents.waits)
}

// reach returns the waits that can be reached in one step or more, through those within if that is given. It gives up
// after a budget of steps, unless that is negative.
func reach(from *wait, next neighbours, budget int, within map[*wait]bool) (reached map[*wait]bool, complete bool) {
	reached = map[*wait]bool{}
	for stack := []*wait{from}; len(stack) > 0; {
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for other := range next(w) {
			if budget--; budget == 0 {
				return nil, false
			}
			if other != nil && !other.hasEnded() && !reached[other] && (within == nil || within[other]) {
				reached[other], stack = true, append(stack, other)
			}
		}
	}
	return reached, true
}
