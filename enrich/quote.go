package enrich

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/internal/text/wording"
)

const maxNameBytes = 300

// plain makes \n of everything that some reader takes for a line break, and drops other control characters.
func plain(text string) string {
	if isPlainASCII(text) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch r {
		case '\n', '\r', '\v', '\f', 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029:
			return '\n'
		case '\t':
			return r
		}
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func isPlainASCII(text string) bool {
	for i := range len(text) {
		if c := text[i]; c > '~' || c < ' ' && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}

// oneLine puts a text on one line.
func oneLine(text string) string { return strings.Join(strings.Fields(plain(text)), " ") }

// label makes a stored title, role, path or status fit for a heading.
func label(text string) string { return shorten(oneLine(text), maxNameBytes) }

// name is label for an id, which is stored as it came, and so must be redacted.
func name(text string) string { return label(scrub.Secrets(oneLine(text))) }

// quote sets stored text as a block quote, and escapes the lines that would read as part of the brief's layout.
func quote(text string) string {
	return quoteLines(strings.Trim(plain(text), "\n"), func(line string) bool {
		return isHeading(line) || isRule(line) || isRelevance(line)
	})
}

// quoteCode sets code in a fence within a block quote. In a fence, # and --- mean nothing and stay as they are.
func quoteCode(code, language string) string {
	return quoteLines(wording.Fenced(plain(code), language), isRelevance)
}

func quoteLines(text string, forges func(line string) bool) string {
	var quoted strings.Builder
	quoted.Grow(len(text) + len(text)/16 + 8)
	for line := range strings.SplitSeq(text, "\n") {
		if quoted.Len() > 0 {
			quoted.WriteByte('\n')
		}
		quoted.WriteByte('>')
		if line == "" {
			continue
		}
		quoted.WriteByte(' ')
		visible := strings.TrimLeftFunc(line, func(r rune) bool { return r == '>' || isBlank(r) })
		quoted.WriteString(line[:len(line)-len(visible)])
		if forges(visible) {
			quoted.WriteByte('\\')
		}
		quoted.WriteString(visible)
	}
	return quoted.String()
}

func isBlank(r rune) bool {
	return unicode.IsSpace(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r)
}

func isHeading(line string) bool {
	rest := strings.TrimLeft(line, "#")
	next, _ := utf8.DecodeRuneInString(rest)
	return len(rest) < len(line) && (rest == "" || isBlank(next))
}

// isRule reports a separator, or the underline that makes a heading of the line above.
func isRule(line string) bool {
	return line != "" && !strings.ContainsFunc(line, func(r rune) bool {
		return r != '-' && r != '=' && r != '*' && r != '_' && !isBlank(r)
	})
}

func isRelevance(line string) bool {
	if line == "" || line[0] != '*' && line[0] != '_' {
		return false
	}
	rest := strings.TrimLeftFunc(line, func(r rune) bool { return r == '*' || r == '_' || isBlank(r) })
	for _, words := range wording.Locales {
		if size := len(words.Relevance); len(rest) >= size && strings.EqualFold(rest[:size], words.Relevance) {
			return true
		}
	}
	return false
}
