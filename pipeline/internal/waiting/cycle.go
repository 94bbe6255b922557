package waiting

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// closesCycle reports whether a new wait waits for itself, by way of others or not.
//
// Searching the whole graph each time would take quadratic time for tasks that come in no order. So each wait has a level,
// never below that of what it waits for, and only waits on the same level or one that must rise can be in a new cycle.
// A level that is too large to search within the budget is left for the next one up.
func closesCycle(added *wait, budget int) bool {
	for dependency := range dependenciesOf(added) {
		if isLive(dependency) {
			added.level = max(added.level, dependency.level)
		}
	}
	if len(added.node.dependents.waits) == 0 {
		return false
	}
	before, complete := reach(added, dependenciesOf, budget, func(w *wait) bool { return w.level == added.level })
	if !complete {
		added.level++
	}
	closes := false
	for stack := []*wait{added}; len(stack) > 0; {
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for dependent := range dependentsOf(w) {
			if closes = closes || dependent == added || before[dependent]; isLive(dependent) && dependent.level < added.level {
				dependent.level, stack = added.level, append(stack, dependent)
			}
		}
	}
	return closes
}

// cycleThrough returns the waits of the cycle that a new one closes, in the order of the log. It looks both ways, with a
// budget that doubles, so it costs what the smaller side does.
func cycleThrough(added *wait) []*wait {
	for budget := 16; ; budget *= 2 {
		for _, way := range [][2]neighbours{{dependentsOf, dependenciesOf}, {dependenciesOf, dependentsOf}} {
			reached, complete := reach(added, way[0], budget, isLive)
			if !complete {
				continue
			}
			both, _ := reach(added, way[1], -1, func(w *wait) bool { return reached[w] })
			return slices.SortedFunc(maps.Keys(both), func(a, b *wait) int { return cmp.Compare(a.seq, b.seq) })
		}
	}
}

// neighbours yields the waits next to one. It may yield nil, or one that has ended, for work that found nothing.
type neighbours func(*wait) iter.Seq[*wait]

func isLive(w *wait) bool { return w != nil && !w.hasEnded() }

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

// reach returns the waits that can be reached in one step or more, through those that are within. It gives up after
// a budget of steps, unless that is negative.
func reach(from *wait, next neighbours, budget int, within func(*wait) bool) (reached map[*wait]bool, complete bool) {
	reached = map[*wait]bool{}
	for stack := []*wait{from}; len(stack) > 0; {
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for other := range next(w) {
			if budget--; budget == 0 {
				return nil, false
			}
			if isLive(other) && !reached[other] && within(other) {
				reached[other], stack = true, append(stack, other)
			}
		}
	}
	return reached, true
}
