package excerpt

import (
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// unit is a sentence or a line, with the space that follows it. It is shown whole or not at all.
type unit struct {
	start, end int
	routine    bool
	// words has a bit for each of the task's words that it holds.
	words  uint64
	worth  float32
	chosen bool
}

// splitUnits cuts a text into units of at most maxBytes.
func splitUnits(text string, maxBytes int) []unit {
	units := make([]unit, 0, len(text)/48+1)
	for start := 0; start < len(text); {
		end := start + unitEnd(text[start:])
		routine := isRoutine(strings.TrimSpace(text[start:end]))
		if end-start <= maxBytes {
			units = append(units, unit{start: start, end: end, routine: routine})
		} else {
			from := start
			for _, to := range Cut(text[start:end], maxBytes) {
				units, from = append(units, unit{start: from, end: start + to, routine: routine}), start+to
			}
		}
		start = end
	}
	return units
}

// wrapWidth is the length from which a line that stops in mid-sentence is taken to have been wrapped.
const wrapWidth = 56

// unitEnd returns the length of the text's first unit. A heading goes with what follows it.
func unitEnd(text string) int {
	lineStart := len(text) - len(strings.TrimLeft(text, "\n"))
	for at := lineStart; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\n':
			line, rest := text[lineStart:at], strings.TrimLeft(text[at:], "\n")
			lineStart = len(text) - len(rest)
			if !isHeading(line) && (lineStart > at+1 || !isWrapped(line, rest)) {
				return lineStart
			}
			at = lineStart - 1
		case (c == '.' || c == '?' || c == '!') && at-lineStart > len("- 10.") && startsSentence(text[at+1:]):
			return at + len(". ")
		case c == "。"[0] && strings.HasPrefix(text[at:], "。") && !strings.HasPrefix(text[at:], "。\n"):
			return at + len("。")
		}
	}
	return len(text)
}

func startsSentence(rest string) bool {
	return len(rest) > 1 && rest[0] == ' ' && (rest[1] >= 'A' && rest[1] <= 'Z' || rest[1] >= 0x80 || rest[1] == '`')
}

func isHeading(line string) bool {
	return len(line) < wrapWidth && (strings.HasPrefix(line, "#") || strings.HasSuffix(line, ":") ||
		strings.HasPrefix(line, "**") && strings.HasSuffix(line, "**"))
}

func isWrapped(line, rest string) bool {
	rest = strings.TrimLeft(rest, " ")
	return len(line) >= wrapWidth && !strings.ContainsAny(line[len(line)-1:], ".!?:;)]}>") &&
		rest != "" && rest[0] >= 'a' && rest[0] <= 'z' && !analysis.IsPasted(line)
}

// routineStarts begins the lines in which a test runner or an agent reports checks that passed.
var routineStarts = []string{
	"ok ", "ok\t", "PASS", "--- PASS", "=== RUN", "(pass)", "✓", "✔", "Ran ", "Verified", "Verification", "Validation", "Validated",
	"Tests:", "Tests run", "Testing:", "Checks:", "Final verification", "Final validation", "All tests pass",
}

// isRoutine recognises what tells an agent nothing new: logs, imports, and reports that the checks passed.
func isRoutine(unit string) bool {
	unit = strings.TrimLeft(unit, "-*# \n")
	for _, start := range routineStarts {
		if len(unit) >= len(start) && unit[0] == start[0] && unit[:len(start)] == start {
			return true
		}
	}
	return isImport(unit) || analysis.IsPasted(unit) || reportsPasses(unit)
}

// reportsPasses finds a count of passed tests, as in "212 passed" or "14 tests pass".
func reportsPasses(unit string) bool {
	before, _, found := strings.Cut(unit, " pass")
	before = strings.TrimSuffix(before, " tests")
	return found && before != "" && before[len(before)-1] >= '0' && before[len(before)-1] <= '9' || strings.HasSuffix(unit, "PASSED")
}

// namesFile looks for a slash that a dot follows within the same word.
func namesFile(unit string) bool {
	for {
		_, rest, found := strings.Cut(unit, "/")
		if !found {
			return false
		}
		end := strings.IndexAny(rest, " ./")
		if end > 0 && rest[end] == '.' && end+1 < len(rest) && rest[end+1] >= 'a' {
			return true
		}
		unit = rest
	}
}
