package scrub

import "strings"

// inCookies finds the values of a Cookie or Set-Cookie header, and of a program's cookies, that could be a session's.
func (c *credentials) inCookies(at int) (next int) {
	name := c.nameAround(at)
	if !strings.HasSuffix(strings.TrimSuffix(strings.ToLower(c.s[at:name.end]), "s"), "cookie") {
		return name.end
	}
	at = name.end + len(c.quoteAt(name.end))
	if c.byteAt(at) == ']' {
		at++
	}
	if at = c.skipBlanks(at); strings.IndexByte(":=,", c.byteAt(at)) >= 0 {
		at++
	} else if c.s[name.start] != '-' {
		return at
	}
	return c.cookiesAt(at)
}

var (
	betweenPairs     = setOf(" \t;,{[\\\"'")
	cookieBytes      = setOf(digitBytes + letterBytes + "!#$%&*+-./:=?@^_|~")
	cookieAttributes = lazy(`^(?i:path|domain|expires|max-?age|samesite|name|url)$`)
	sessionCookie    = lazy(`(?i)sess|sid$|auth|token|jwt|remember|secret`)
)

func (c *credentials) cookiesAt(at int) (next int) {
	// A program's map has colons, which outside its braces would belong to the next header.
	inMap := c.byteAt(c.skipBlanks(at)) == '{'
	for {
		start := betweenPairs.skip(c.s, at)
		end := nameBytes.skip(c.s, start)
		sign := end + len(c.quoteAt(end))
		if end == start || c.byteAt(sign) != '=' && (!inMap || c.byteAt(sign) != ':') {
			return start
		}
		from := c.skipBlanks(sign + 1)
		from += len(c.quoteAt(from))
		at = cookieBytes.skip(c.s, from)
		name := c.s[start:end]
		c.addIf(value{span: span{from, at}}, func(text string) bool {
			return !cookieAttributes().MatchString(name) && c.byteAt(at) != '(' && !isExpression(text) &&
				(len(text) >= 12 && looksRandom(text) || sessionCookie().MatchString(name) && isToken(text, false, inShell))
		})
		if strings.EqualFold(name, "expires") { // a date has blanks
			at += max(0, strings.IndexByte(c.after(at, 32), ';'))
		}
	}
}
