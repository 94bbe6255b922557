package analysis

import "strings"

// The least digits of a number that is taken for an id: after a #, as in #482, and by itself.
const (
	minMarkedDigits = 3
	minBareDigits   = 6
)

// IDTerm returns the term by which a text names a document of this id. An id that could be an ordinary word or number,
// such as "test" or "1", has none.
func (a *Analyzer) IDTerm(id string) (Term, bool) {
	tokens, _ := a.Analyze(id, English)
	if len(tokens) == 0 || tokens[0].Start != tokens[len(tokens)-1].Start {
		return 0, false
	}
	last := tokens[len(tokens)-1]
	if isHash := tokens[0].Distinction == Code && isCommitHash(id); isHash {
		last = tokens[0]
	}
	return last.Term, last.Joined || isNumber(id[last.Start:last.End], minMarkedDigits)
}

// MayName reports whether a token of a text could be the [Analyzer.IDTerm] of a document.
func MayName(text string, token Token) bool {
	if token.Joined {
		return true
	}
	if token.Start > 0 && text[token.Start-1] == '#' {
		return isNumber(text[token.Start:token.End], minMarkedDigits)
	}
	return isNumber(text[token.Start:token.End], minBareDigits)
}

func isNumber(word string, minDigits int) bool {
	return len(word) >= minDigits && isDigit(word[0]) && strings.Trim(word, "0123456789") == ""
}

// Names reports whether a text spells an id, in any case, and not as a part of a longer one. A short number needs its #.
func Names(text, id string) bool {
	if isNumber(id, 1) && len(id) < minBareDigits {
		id = "#" + id
	}
	text, id = strings.ToLower(text), strings.ToLower(id)
	// A letter of another script may be a particle, which Korean joins to any word.
	goesOn := func(at, step int) bool {
		if at >= 0 && at < len(text) && strings.IndexByte("-_.", text[at]) >= 0 {
			at += step
		}
		return at >= 0 && at < len(text) && (isDigit(text[at]) || 'a' <= text[at] && text[at] <= 'z')
	}
	for from := 0; ; from++ {
		at := strings.Index(text[from:], id)
		if at < 0 {
			return false
		}
		if from += at; (id[0] == '#' || !goesOn(from-1, -1)) && !goesOn(from+len(id), 1) {
			return true
		}
	}
}
