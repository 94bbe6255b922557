package scrub

import "strings"

// value is a string in a text whose syntax is unknown: a shell's, JSON within JSON, YAML or a program's.
type value struct {
	span
	quoted bool
	// next is the offset after the value and its closing quote.
	next int
}

var (
	backslashes = setOf(`\`)
	quotes      = setOf("\"'`")
	wordBytes   = setOf(digitBytes + letterBytes + "_")
)

// quoteAt returns the quote at an offset as it is spelled there, with its escapes, or "".
func (c *credentials) quoteAt(at int) string {
	mark := backslashes.skip(c.s[:min(len(c.s), at+16)], at)
	switch {
	case quotes[c.byteAt(mark)]:
		return c.s[at : mark+1]
	case mark > at && c.after(mark, 5) == "u0022":
		return c.s[at : mark+5]
	case c.after(at, 6) == "&quot;":
		return "&quot;"
	}
	return ""
}

// breakAt returns the size of the line break at an offset, which may be escaped.
func (c *credentials) breakAt(at int) int {
	if b := c.byteAt(at); b == '\n' || b == '\r' {
		return 1
	}
	mark := backslashes.skip(c.s[:min(len(c.s), at+16)], at)
	if b := c.byteAt(mark); mark > at && (b == 'n' || b == 'r') {
		return mark + 1 - at
	}
	return 0
}

func (c *credentials) skipBlanks(at int) int { return blanks.skip(c.s[:min(len(c.s), at+80)], at) }

// skipBreaks passes a few line breaks and the blanks around them.
func (c *credentials) skipBreaks(at int) int {
	for range 4 {
		at = c.skipBlanks(at)
		at += c.breakAt(at)
	}
	return at
}

func (c *credentials) endsLine(at int) bool {
	at = c.skipBlanks(at)
	return at >= len(c.s) || c.breakAt(at) > 0 || c.s[at] == '#'
}

func (c *credentials) valueAt(at int) value {
	quote := c.quoteAt(at)
	if quote == "" {
		return c.bareAt(at)
	}
	if triple := strings.Repeat(quote, 3); c.after(at, len(triple)) == triple {
		quote = triple
	}
	start := at + len(quote)
	for end := start; end < len(c.s) && c.s[end] != '\n'; {
		slashes, escapes := backslashes.skip(c.s, end)-end, backslashes.skip(quote, 0)
		mark := end + slashes
		switch {
		case !strings.HasPrefix(c.s[mark:], quote[escapes:]):
			end = max(mark, end+1)
		case slashes < escapes: // the text around the string ends first
			return c.bareAt(start)
		case slashes%(2*escapes+2) != escapes: // each level of quoting doubles the backslashes before it
			end = mark + 1
		case quote == "'" && c.byteAt(mark+1) == '\\' && c.after(backslashes.skip(c.s, mark+1), 2) == "''": // a shell's '\''
			end = backslashes.skip(c.s, mark+1) + 2
		case quote == "'" && c.after(mark, 5) == `'"'"'`:
			end = mark + 5
		case quote == "'" && mark > start && c.after(mark, 2) == "''":
			end = mark + 2
		default:
			return value{span{start, mark - escapes}, true, mark - escapes + len(quote)}
		}
	}
	return c.bareAt(start) // it was cut short
}

// bareAt reads a value without quotes. A password may hold any sign, so one ends it only where it looks like syntax.
func (c *credentials) bareAt(start int) value {
	end, open := start, 0
scan:
	for ; end < len(c.s); end++ {
		switch b := c.s[end]; b {
		case ' ', '\t', '\r', '\n':
			break scan
		case '"', '\'', '`', '\\':
			if quote := c.quoteAt(end); c.breakAt(end) > 0 || c.endsLine(end+1) && c.byteAt(end+1) != '#' ||
				quote != "" && (open > 0 || !alphanumeric[c.byteAt(end+len(quote))]) || c.after(end, 6) == `\u0026` {
				break scan
			}
		case ',', ';', '&':
			name := nameBytes.skip(c.s[:min(len(c.s), end+40)], end+1)
			if follows := c.byteAt(name); name == end+1 && strings.IndexByte("!@#$%^*", follows) < 0 || follows == '=' || c.after(end, 5) == "&amp;" || c.quoteAt(end) != "" ||
				follows == ':' && b == ',' || follows == ' ' && b == ';' && uppercase[c.s[end+1]] {
				break scan
			}
		case '<':
			if c.byteAt(end+1) == '/' {
				break scan
			}
		case '(', '[', '{':
			open++
		case ')', ']', '}':
			open--
			if open < 0 && !alphanumeric[c.byteAt(end+1)] {
				break scan
			}
		}
	}
	return value{span: span{start, start + len(strings.TrimRight(c.s[start:end], ".:"))}, next: end}
}
