package analysis

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// FormPart is a line or a sentence that may be part of a form or a template, such as "Steps to reproduce:".
type FormPart struct {
	// Term stands for its letters, so it is the same whatever versions, ticks and numbers were filled in.
	Term Term
	// Start and End place it in its text.
	Start, End int
}

const (
	// Only the first maxFormParts of a text are looked at.
	maxFormParts     = 32
	maxFormPartBytes = 240
	minFormLetters   = 4
)

// FormParts returns the parts of a text by which to tell whether others were written on the same form.
func FormParts(text string) (parts []FormPart) {
	start := 0
	for line := range strings.Lines(text) {
		if !IsPasted(line) {
			for from, to := range sentences(line) {
				if term, letters := lettersOf(line[from:to]); letters >= minFormLetters {
					parts = append(parts, FormPart{term, start + from, start + to})
				}
				if len(parts) == maxFormParts {
					return parts
				}
			}
		}
		start += len(line)
	}
	return parts
}

// sentences yields where each sentence of a line starts and ends.
func sentences(line string) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		from := 0
		for piece := range strings.SplitAfterSeq(line, "。") {
			for {
				end := strings.Index(piece, ". ") + 1
				if end == 0 {
					break
				}
				if !yield(from, from+end) {
					return
				}
				from += end
				piece = piece[end:]
			}
			if !yield(from, from+len(piece)) {
				return
			}
			from += len(piece)
		}
	}
}

// lettersOf returns a term for the letters of a short text, and their size in bytes. That is 0 for a long one.
func lettersOf(text string) (term Term, size int) {
	if len(text) > maxFormPartBytes {
		return 0, 0
	}
	var letters [maxFormPartBytes]byte
	for _, c := range []byte(strings.Replace(text, "[x]", "", 1)) {
		letters[size] = c | 0x20
		if letters[size]-'a' <= 'z'-'a' || c >= utf8.RuneSelf {
			size++
		}
	}
	return hash(wordSeed, letters[:size]), size
}

// Opening returns the words of a subject before the first number, file or identifier among its tokens, such as "Review PR #".
// A template makes the same ones for each thing that it is filled in with.
func Opening(subject string, tokens []Token) (opening FormPart, found bool) {
	for _, token := range tokens {
		if word := subject[token.Start:token.End]; token.Distinction != Ordinary || hasDigit(word) {
			term, letters := lettersOf(subject[:token.Start])
			return FormPart{Term: term ^ 1, End: int(token.Start)}, letters > 0 // the same words as a line are another part
		}
	}
	return FormPart{}, false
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
