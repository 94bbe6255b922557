package chunk

import "strings"

// A heading costs its level, and these follow.
const (
	maxHeadingLevel = 6
	paragraphCost   = maxHeadingLevel + iota
	proseCost
	fencedCost
)

// outlineMarkdown prefers to cut before the highest headings, and last of all within a fence.
func outlineMarkdown(lines []line) {
	fence := ""
	for i := range lines {
		l, text := &lines[i], strings.TrimSpace(lines[i].text)
		l.cost = proseCost
		if startsParagraph(lines, i) {
			l.cost = paragraphCost
		}
		hashes := len(run(l.text, "#"))
		switch {
		case fence != "":
			l.cost = fencedCost
			if strings.HasPrefix(text, fence) && run(text, fence[:1]) == text {
				fence = ""
			}
		case strings.HasPrefix(text, "~~~"), strings.HasPrefix(text, "```") && !strings.Contains(strings.TrimLeft(text, "`"), "`"):
			fence = run(text, text[:1])
		case hashes > 0 && hashes <= maxHeadingLevel && strings.IndexAny(l.text, " \t") == hashes:
			l.cost, l.name = hashes, strings.Trim(text, "# \t")
		case i > 0 && lines[i-1].cost == paragraphCost && underlineLevel(text) > 0:
			lines[i-1].cost, lines[i-1].name = underlineLevel(text), strings.TrimSpace(lines[i-1].text)
		}
	}
}

// underlineLevel returns the level of the heading that a line makes of the one above it, or 0.
func underlineLevel(text string) int {
	for level, mark := range []string{"=", "-"} {
		if text != "" && run(text, mark) == text {
			return level + 1
		}
	}
	return 0
}

// run returns the marks that a text starts with.
func run(text, marks string) string { return text[:len(text)-len(strings.TrimLeft(text, marks))] }
