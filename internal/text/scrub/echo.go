package scrub

import (
	"encoding/json"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/wording"
)

// lineKind is the part that a line plays in a brief.
type lineKind int

const (
	foreign lineKind = iota
	blank
	separator
	partHeading
	// ownSentence is a sentence that only a brief has: a role's instruction, or the hits' introduction.
	ownSentence
	entryHeading
	quoted
	relevance
	keywordList
	taskHeading
)

var fixedLines = func() map[string]lineKind {
	lines := map[string]lineKind{"": blank, "---": separator, wording.Discovered: partHeading}
	for _, words := range wording.Locales {
		for _, heading := range []string{words.Role, words.Pinned, words.Restored, words.Dependencies, words.Attempts} {
			lines[heading] = partHeading
		}
		for _, instruction := range words.Roles {
			lines[instruction] = ownSentence
		}
		lines[words.Intro], lines[words.PinnedIntro], lines[words.Task] = ownSentence, ownSentence, taskHeading
	}
	return lines
}()

func kindOf(line string) lineKind {
	if kind, fixed := fixedLines[line]; fixed {
		return kind
	}
	if rest, ok := strings.CutPrefix(line, "### ["); ok {
		for _, label := range wording.Labels {
			if strings.HasPrefix(rest, label+"] ") {
				return entryHeading
			}
		}
	}
	for _, words := range wording.Locales {
		if strings.HasPrefix(line, "> **"+words.Relevance+": ") {
			return relevance
		}
		if strings.HasPrefix(line, words.Keywords+`: "`) {
			return keywordList
		}
	}
	if line[0] == '>' {
		return quoted
	}
	return foreign
}

// findEchoes finds what the worker added to a brief that a text repeats. The caller's documents and the task, which
// are not copies of anything stored, stay.
func findEchoes(s string) (found []span) {
	for at := strings.Index(s, "## "); at >= 0; {
		start := at
		if start > 0 && s[start-1] == '#' {
			start--
		}
		next := at + len("## ")
		if lines, ok := linesFrom(s, start); ok {
			end, read := lines.readEcho()
			if end > start {
				found = append(found, span{start, end})
			}
			next = max(next, read)
		}
		at = indexFrom(s, "## ", next)
	}
	return found
}

// readEcho reads lines for as long as they follow a brief's layout. It returns the end of the last that is surely
// a brief's, and how far it read.
func (l *lines) readEcho() (end, read int) {
	var underHeading, inEntry bool
	for {
		line, ok := l.next()
		if !ok {
			return end, read
		}
		kind := kindOf(line.text)
		switch {
		case kind == foreign, (kind == quoted || kind == relevance) && !inEntry, read == 0 && kind != partHeading && kind != entryHeading:
			return end, read
		case kind == ownSentence, kind == relevance, kind == quoted && underHeading:
			end = line.end
		case kind == keywordList && end > 0:
			end = line.end
			if size := len(keywordsEnd().FindString(line.text)); size < len(line.text) && l.depth == 0 {
				return line.end - (len(line.text) - size), line.end // the text goes on in the same line
			}
		case kind == taskHeading && end > 0:
			return line.end, line.end
		}
		underHeading = underHeading || kind == partHeading
		inEntry = kind == entryHeading || kind == quoted
		read = line.end
	}
}

var keywordsEnd = lazy(`^[^"]*"[^"]*"(?:, "[^"]*")*`)

const (
	maxHeadingBytes = 4000
	maxMarginBytes  = 40
)

// lines reads the lines of a text, or of a JSON string within it.
type lines struct {
	s  string
	at int
	// depth counts the times that the text was encoded as JSON.
	depth int
	// margin is what stands before every line where the text is quoted or commented out.
	margin string
}

type line struct {
	text string
	end  int
}

// linesFrom starts at a heading, and tells from the break that ends it how lines are written.
func linesFrom(s string, start int) (*lines, bool) {
	heading := s[start:min(len(s), start+maxHeadingBytes)]
	if next := strings.Index(heading[2:], "## "); next >= 0 && !strings.HasPrefix(heading, "### [") {
		heading = heading[:next+2]
	}
	l := &lines{s: s, at: start}
	end := strings.IndexByte(heading, '\n')
	if end >= 0 {
		heading = heading[:end]
	}
	if escaped := strings.Index(heading, `\n`); escaped >= 0 && (end < 0 || strings.Count(heading, `\n`) > 1) {
		l.depth = 1
		if strings.HasSuffix(heading[:escaped], `\`) {
			l.depth = 2
		}
		return l, true
	}
	before := s[max(0, start-maxMarginBytes):start]
	if margin := strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:]); strings.Trim(margin, ">|/#* ") == "" {
		l.margin = margin
	}
	return l, end >= 0
}

// next returns a line without its margin and escapes. One that ends a JSON string is the last.
func (l *lines) next() (line, bool) {
	if l.at >= len(l.s) {
		return line{}, false
	}
	start, end := l.at, len(l.s)
	if l.depth == 0 {
		if at := indexFrom(l.s, "\n", start); at >= 0 {
			end = at
		}
		l.at = end + 1
		raw := strings.TrimRight(l.s[start:end], " \t\r")
		return line{strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(raw), l.margin)), start + len(raw)}, true
	}
	end, l.at = l.endOfEscapedLine()
	text := l.s[start:end]
	for range l.depth {
		if json.Unmarshal([]byte(`"`+text+`"`), &text) != nil {
			break // not quite JSON: its start may still say what it is
		}
	}
	return line{strings.TrimSpace(text), end}, true
}

// endOfEscapedLine counts backslashes. Encoded once, a line break has one before it and the closing quote none,
// and each pair stands for a backslash of the text's own. Every further encoding doubles them.
func (l *lines) endOfEscapedLine() (end, next int) {
	unit, backslashes := 1<<(l.depth-1), 0
	for at := l.at; at < len(l.s); at++ {
		switch c := l.s[at]; {
		case c == '\\':
			backslashes++
			continue
		case c == 'n' && backslashes%(2*unit) == unit:
			return at - unit, at + 1
		case c == '"' && backslashes%(2*unit) < unit:
			return at - backslashes%(2*unit), len(l.s)
		case c == '\n':
			return at, len(l.s)
		}
		backslashes = 0
	}
	return len(l.s), len(l.s)
}
