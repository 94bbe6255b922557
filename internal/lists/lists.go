// Package lists has the few operations on slices that the standard library lacks.
package lists

import (
	"slices"
	"strings"
)

// Distinct returns the items without repeats and empty strings, in their order.
func Distinct(items []string) []string {
	var kept []string
	seen := map[string]bool{"": true}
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
