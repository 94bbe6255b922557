package subject

import (
	"slices"
	"strings"
)

// MaxPatterns bounds a list of [Patterns].
const MaxPatterns = 64

// Patterns names some sessions. Each item is an id, or the start of ids with a * after it.
type Patterns []string

// CheckPattern refuses what is no item of [Patterns].
func CheckPattern(pattern string) error {
	if pattern == "*" {
		return nil
	}
	return CheckSession(strings.TrimSuffix(pattern, "*"))
}

// Matches reports whether a pattern names a session. Given a pattern in place of the id, it reports whether it names all of those.
func Matches(pattern, id string) bool {
	start, isOpen := strings.CutSuffix(pattern, "*")
	return id == pattern || isOpen && strings.HasPrefix(id, start)
}

// Match reports whether one of the patterns [Matches].
func (p Patterns) Match(id string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return Matches(pattern, id) })
}
