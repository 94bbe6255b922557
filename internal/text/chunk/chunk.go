// Package chunk cuts a file into pieces that can be read alone: declarations with their comments, or sections.
package chunk

import (
	"strings"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/internal/text/filekind"
)

// Version changes whenever the same file would be cut differently, or define other names.
const Version = 3

const (
	// Paragraphs and statements are joined up to targetBytes, and one stays whole up to wholeBytes.
	targetBytes = 1000
	wholeBytes  = 1500
	// Less than crumbBytes, such as the line that opens a class, goes with what follows.
	crumbBytes = 150
)

// Chunk is a stretch of a file. It starts where the one before it ends.
type Chunk struct {
	// End is an offset in bytes. It follows a line feed, unless the line is too long for one chunk.
	End int
	// Names holds the symbols that the chunk defines, or its headings.
	Names []string
	// Declaration is the one that starts in the chunk. It is nil if the chunk goes on with the one before.
	Declaration *Declaration
	// isLoose says that the declaration is only a stretch of the file.
	isLoose bool
}

// Declaration is a function, a type or a variable with its comments and annotations. Of one that is cut into its members,
// each stretch between those counts as one, and so does a stretch of a file that declares nothing.
type Declaration struct {
	// Name is the stretch's first words if it declares nothing. Parent is what it is a member of, or "".
	Name, Parent string
	// StartLine and EndLine count from 1.
	StartLine, EndLine int
}

// line is one line of a file, with its line feed.
type line struct {
	text string
	end  int
	// cost is the harm of cutting before this line. It only compares with the other lines of its file.
	cost int
	form form
	// name is what it declares. parent is the type that it names as its own, as a method in Go does.
	name, parent string
	// isType marks the declaration of a class, a module or the like, whose members are declarations in their own right.
	isType bool
}

func (l line) isCode() bool { return l.form == statement || l.form == declaration }

// Cut cuts a text, whose language it takes from the path. The chunks cover all of it, and there is at least one.
func Cut(path, text string) []Chunk {
	lines := splitLines(text)
	c := cutter{lines: lines}
	if language, known := languageOf(path); known {
		outlineSource(lines, text, language)
		c.splitMembers(block{line: -1, end: len(lines)}, 0)
		return c.chunks
	}
	if filekind.IsMarkdown(path) {
		outlineMarkdown(lines)
	} else {
		outlineText(lines)
	}
	c.splitLoose(block{}, len(lines))
	return c.chunks
}

func splitLines(text string) []line {
	lines, end := make([]line, 0, strings.Count(text, "\n")+1), 0
	for each := range strings.Lines(text) {
		end += len(each)
		lines = append(lines, line{text: each, end: end})
	}
	if text == "" {
		return []line{{}}
	}
	return lines
}

// outlineText prefers to cut between paragraphs.
func outlineText(lines []line) {
	for i := range lines {
		if !isBlank(lines[i].text) {
			lines[i].form = statement
		}
		if !startsParagraph(lines, i) {
			lines[i].cost = 1
		}
	}
}

func startsParagraph(lines []line, i int) bool {
	return !isBlank(lines[i].text) && (i == 0 || isBlank(lines[i-1].text))
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

type cutter struct {
	lines  []line
	chunks []Chunk
	// open is the first line that is in no chunk yet.
	open int
	// statement names the outermost statement that is being cut.
	statement string
}

// split puts the lines before to in chunks. It cuts at the cheapest lines after from, and again within each piece
// that is still too long.
func (c *cutter) split(from, to int) {
	if to-from > 1 && c.bytes(from, to) > wholeBytes {
		cheapest := c.lines[from+1].cost
		for _, l := range c.lines[from+1 : to] {
			cheapest = min(cheapest, l.cost)
		}
		for start, end := from, from+1; start < to; start, end = end, end+1 {
			for end < to && c.lines[end].cost > cheapest {
				end++
			}
			if c.bytes(c.open, end) > targetBytes && c.bytes(c.open, start) >= crumbBytes {
				c.closeAt(start)
			}
			if c.bytes(start, end) > wholeBytes {
				c.split(start, end)
			}
		}
	}
	c.closeAt(to)
}

func (c *cutter) bytes(from, to int) int {
	if from == to {
		return 0
	}
	return c.lines[to-1].end - c.lines[from].end + len(c.lines[from].text)
}

// closeAt ends a chunk before a line.
func (c *cutter) closeAt(to int) {
	if to == c.open {
		return
	}
	var names []string
	for _, l := range c.lines[c.open:to] {
		if l.name != "" {
			names = append(names, l.name)
		}
	}
	last := c.lines[to-1]
	for rest := last.text; len(rest) > wholeBytes; names = nil {
		rest = rest[wordEnd(rest):]
		c.chunks = append(c.chunks, Chunk{End: last.end - len(rest), Names: names})
	}
	c.chunks, c.open = append(c.chunks, Chunk{End: last.end, Names: names}), to
}

// wordEnd returns where to cut a line that is longer than a chunk.
func wordEnd(text string) int {
	if at := strings.LastIndexAny(text[targetBytes/2:targetBytes], " \t,;"); at >= 0 {
		return targetBytes/2 + at + 1
	}
	at := targetBytes
	for at > targetBytes-utf8.UTFMax && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
