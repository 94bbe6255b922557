// Package lists has the few operations on slices that the standard library lacks.
package lists

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Distinct returns the items without repeats and zero values, in their order.
func Distinct[T comparable](items []T) (kept []T) {
	var zero T
	seen := map[T]bool{zero: true}
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

// OrEmpty makes a nil slice encode as [], not as null.
func OrEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// JoinNonEmpty joins the parts that are not empty.
func JoinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// Some quotes the first few of some names, and counts the rest.
func Some(names []string) string {
	const shown = 5
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-shown)
	}
	return strings.Join(quoted, ", ")
}

// Counts writes the counts above 0 by name, as in "2 failed, 40 succeeded".
func Counts(counts map[string]uint64) string {
	var listed []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 0 {
			listed = append(listed, fmt.Sprint(counts[name], " ", name))
		}
	}
	return strings.Join(listed, ", ")
}
