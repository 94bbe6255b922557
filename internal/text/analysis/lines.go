package analysis

import (
	"strings"
	"unicode/utf8"
)

// FormLine is a line that may be part of a form, such as "Steps to reproduce:".
type FormLine struct {
	// Term stands for the line's letters, so it is the same whatever versions, ticks and numbers were filled in.
	Term Term
	// Start places the line in its text.
	Start int
}

const (
	// A form has at least minFormLines, and only the first maxFormLines short lines of a text are looked at.
	minFormLines     = 3
	maxFormLines     = 48
	maxFormLineBytes = 200
	minFormLetters   = 4
)

// FormLines returns the lines of a text by which to tell whether others were written on the same form.
func FormLines(text string) (lines []FormLine) {
	start := 0
	for line := range strings.Lines(text) {
		if len(line) <= maxFormLineBytes && !IsPasted(line) {
			var buffer [maxFormLineBytes]byte
			letters := buffer[:0]
			for _, c := range []byte(strings.Replace(line, "[x]", "", 1)) {
				if lower := c | 0x20; lower >= 'a' && lower <= 'z' || c >= utf8.RuneSelf {
					letters = append(letters, lower)
				}
			}
			if len(letters) >= minFormLetters {
				lines = append(lines, FormLine{Term: hash(wordSeed, string(letters)), Start: start})
			}
		}
		if start += len(line); len(lines) == maxFormLines {
			break
		}
	}
	if len(lines) < minFormLines {
		return nil
	}
	return lines
}

// IsPasted recognises a stack frame or a line of a log.
func IsPasted(line string) bool {
	line = strings.TrimSpace(line)
	for _, start := range []string{"at ", `File "`, "from /", "#", "/"} {
		if strings.HasPrefix(line, start) && strings.ContainsAny(line, ":,(") && strings.ContainsAny(line[len(line)-1:], ")]>0123456789abcdef") &&
			strings.ContainsAny(line, "0123456789") {
			return true
		}
	}
	head := line[:min(len(line), 48)]
	return hasClockTime(head) || strings.Contains(head, "INFO") || strings.Contains(head, "DEBUG")
}

// hasClockTime looks for hours, minutes and seconds.
func hasClockTime(text string) bool {
	for i := 1; i+5 < len(text); i++ {
		if text[i] == ':' && text[i+3] == ':' && isDigit(text[i-1]) && isDigit(text[i+1]) && isDigit(text[i+2]) && isDigit(text[i+4]) {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
