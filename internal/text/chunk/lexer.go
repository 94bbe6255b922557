package chunk

import (
	"strings"
	"text/scanner"
	"unicode"
)

// Tokens that stand for their whole class. Any other token is its own text.
const (
	commentToken = "//"
	stringToken  = `""`
)

// lexer is text/scanner, which knows names and the comments of C, plus the literals in which languages differ.
// It copes with code that does not compile. Chroma's lexers are about a hundred times as slow, which an edit to a large
// file cannot afford, and tree-sitter's bindings need cgo.
type lexer struct {
	scanner.Scanner
	*language
	source   string
	previous string
}

func newLexer(source string, l *language) *lexer {
	x := &lexer{language: l, source: source}
	x.Init(strings.NewReader(source))
	x.Error = func(*scanner.Scanner, string) {} // a file that is being written need not be valid
	// Numbers are read as names, since nothing here needs to tell them apart.
	x.IsIdentRune = func(r rune, _ int) bool { return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	x.Mode = scanner.ScanIdents
	if !l.hashComments {
		x.Mode |= scanner.ScanComments
	}
	if l.rawBackticks {
		x.Mode |= scanner.ScanRawStrings
	}
	return x
}

// next returns a token and the lines, counted from 0, on which it starts and ends. The last token is empty.
func (x *lexer) next() (token string, first, last int) {
	class := x.Scan()
	first = x.Line - 1
	switch start := x.Offset; {
	case class == scanner.EOF:
		return "", 0, 0
	case class == scanner.Comment:
		return commentToken, first, x.Pos().Line - 1
	case class == '#' && x.hashComments:
		x.skipTo(x.closer(start+1, "\n", false, false))
		return commentToken, first, first
	case class == scanner.RawString:
		token = stringToken
	default:
		token = x.source[start:x.Pos().Offset]
		if end := x.literalEnd(token, start); end > 0 {
			token = stringToken
			x.skipTo(end)
		}
	}
	x.previous = token
	return token, first, x.Pos().Line - 1
}

func (x *lexer) skipTo(offset int) {
	for x.Pos().Offset < offset && x.Next() != scanner.EOF {
	}
}

// literalEnd returns the end of the string or pattern that a token opens, or 0 if it opens none.
func (x *lexer) literalEnd(token string, start int) int {
	after := start + len(token)
	rest := x.source[after:]
	switch token {
	case `"`, "'":
		if x.tripleQuotes && strings.HasPrefix(rest, token+token) {
			return x.closer(after+2, token+token+token, true, true)
		}
		if token == "'" && x.lifetimes && !isCharacter(rest) {
			return 0
		}
		return x.closer(after, token, true, x.longStrings && token == `"`)
	case "`":
		if x.backticks {
			return x.closer(after, token, true, true)
		}
	case "/":
		if x.patterns && (x.previous == "return" || len(x.previous) == 1 && strings.Contains("(,=:[!&|?", x.previous)) {
			return x.closer(after, token, true, false)
		}
	default:
		if rest != "" && (rest[0] == '"' || rest[0] == '#') && x.rawPrefixes[token] {
			return x.rawEnd(token, after)
		}
	}
	return 0
}

// rawEnd finds the end of r#"..."# in Rust, or of R"mark(...)mark" in C++.
func (x *lexer) rawEnd(prefix string, after int) int {
	const maxMarkBytes = 18
	head := x.source[after:min(after+maxMarkBytes, len(x.source))]
	if strings.HasSuffix(prefix, "R") {
		if mark, _, ok := strings.Cut(head[1:], "("); ok {
			return x.closer(after+len(mark)+2, ")"+mark+`"`, false, true)
		}
	} else if hashes := run(head, "#"); strings.HasPrefix(head[len(hashes):], `"`) {
		return x.closer(after+len(hashes)+1, `"`+hashes, false, true)
	}
	return 0
}

// closer returns the offset after the next mark. A literal that may not span lines ends with its line at the latest,
// which confines the harm of an apostrophe in markup.
func (x *lexer) closer(from int, mark string, escapes, spansLines bool) int {
	for at := from; at < len(x.source); at++ {
		switch c := x.source[at]; {
		case c == '\n' && !spansLines:
			return at
		case c == '\\' && escapes:
			at++
		case c == mark[0] && strings.HasPrefix(x.source[at:], mark):
			return at + len(mark)
		}
	}
	return len(x.source)
}

// isCharacter tells what follows the apostrophe of a character from a lifetime.
func isCharacter(rest string) bool {
	for at, r := range rest {
		if r == '\\' || at > 0 {
			return r == '\'' || at == 0
		}
	}
	return false
}
