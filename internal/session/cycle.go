package session

import (
	"cmp"
	"math"
	"slices"
)

// direction appends the waits that lie one step from a wait.
type direction func(to []*Wait, from *Wait) []*Wait

func toDependencies(to []*Wait, from *Wait) []*Wait {
	for _, dependency := range from.dependencies {
		if isUnmet(dependency.Outcome) {
			to = append(to, unended(&dependency.waits)...)
		}
	}
	return to
}

func toDependents(to []*Wait, from *Wait) []*Wait {
	if isUnmet(from.task.Outcome) {
		return append(to, unended(&from.task.waiters)...)
	}
	return to
}

// closesCycle reports whether a new wait waits for itself, by way of others or not.
//
// Searching the whole graph each time takes quadratic time for tasks that come in no order: minutes for 100,000. So each wait
// has a level, never below that of what it waits for, and only waits on the same level or one that must rise can be in a new
// cycle. A level that is too large to search within the budget is left for the next one up.
func (s *State) closesCycle(added *Wait) bool {
	for _, dependency := range toDependencies(nil, added) {
		added.level = max(added.level, dependency.level)
	}
	if len(added.task.waiters) == 0 {
		return false
	}
	budget := 8 + int(math.Sqrt(float64(len(s.deadlines))))
	if _, complete := s.reach(added, toDependencies, budget, added.level); !complete {
		added.level++
		s.searches++ // what it found is now on a lower level
	}
	closes := false
	for stack := toDependents(nil, added); len(stack) > 0; {
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		closes = closes || w == added || w.reachedBy == s.searches
		if w.level < added.level {
			w.level = added.level
			stack = toDependents(stack, w)
		}
	}
	return closes
}

// cycleThrough returns the waits of the cycle that a new one closes, if any, in the order of the log.
func (s *State) cycleThrough(added *Wait) []*Wait {
	if !s.closesCycle(added) {
		return nil
	}
	// The whole cycle is on one level by now.
	below, _ := s.reach(added, toDependents, math.MaxInt, added.level)
	s.reach(added, toDependencies, math.MaxInt, added.level)
	cycle := slices.DeleteFunc(below, func(w *Wait) bool { return w.reachedBy != s.searches })
	slices.SortFunc(cycle, func(a, b *Wait) int { return cmp.Compare(a.Seq, b.Seq) })
	return cycle
}

// reach marks and returns the waits on a level that lie one step or more from one. It gives up after a budget of steps.
func (s *State) reach(from *Wait, next direction, budget, level int) (reached []*Wait, complete bool) {
	s.searches++
	for stack := next(nil, from); len(stack) > 0; budget-- {
		if budget == 0 {
			return nil, false
		}
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if w.level == level && w.reachedBy != s.searches {
			w.reachedBy = s.searches
			reached = append(reached, w)
			stack = next(stack, w)
		}
	}
	return reached, true
}
