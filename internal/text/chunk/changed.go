package chunk

import (
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
)

// FullName names a declaration with its parent, as in Pool.take.
func (d Declaration) FullName() string { return lists.JoinNonEmpty(".", d.Parent, d.Name) }

// Changed returns the full names of the declarations that differ between two versions of a file: first those that the later
// one has, in its order.
func Changed(path, before, after string) (names []string) {
	was, now := declared(path, before), declared(path, after)
	counts := map[declaredText]int{}
	for _, d := range was {
		counts[d]--
	}
	for _, d := range now {
		counts[d]++
	}
	for _, d := range slices.Concat(now, was) {
		if counts[d] != 0 {
			names = append(names, d.name)
		}
	}
	return lists.Distinct(names)
}

type declaredText struct{ name, text string }

// declared leaves out the stretches outside any declaration.
func declared(path, text string) (all []declaredText) {
	lines := strings.SplitAfter(text, "\n")
	for _, c := range Cut(path, text) {
		if d := c.Declaration; d != nil && !c.isLoose {
			all = append(all, declaredText{d.FullName(), strings.TrimSpace(strings.Join(lines[d.StartLine-1:d.EndLine], ""))})
		}
	}
	return all
}
