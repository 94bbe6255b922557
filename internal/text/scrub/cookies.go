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
	if size := len(thenValue().FindString(c.after(at, 40))); size > 0 {
		return c.cookiesAt(at + size)
	}
	if at = c.skipBlanks(at); strings.IndexByte(":=,", c.byteAt(at)) >= 0 {
		at++
	} else if c.s[name.start] != '-' {
		return at
	}
	if v := c.valueAt(c.skipBlanks(at)); c.s[name.start:name.end] == "Cookie" && alphanumeric.count(c.s[v.start:v.end]) == v.end-v.start {
		c.addValue(v, maybeSecret, inCode) // it has no name
	}
	return c.cookiesAt(at)
}

var (
	betweenPairs     = setOf(" \t;,{[\\\"'")
	cookieBytes      = setOf(digitBytes + letterBytes + "!#$%&*+-./:=?@^_|~")
	cookieAttributes = lazy(`^(?i:path|domain|expires|max-?age|samesite|name|url)$`)
	// thenValue matches what leads from a header's name to its value in a list of records.
	thenValue = lazy(`^,` + space + quote + `value` + quote + `:`)
	// oddCookie matches the rest of a cookie that has no value, or one with quotes in it.
	oddCookie     = lazy(`^(?:[^\s;]{0,200}; |\\*", ?\\*")`)
	sessionCookie = lazy(`(?i)sess|sid$|auth|token|jwt|remember|secret`)
)

func (c *credentials) cookiesAt(at int) (next int) {
	// A program's map has colons, which outside its braces would belong to the next header.
	inMap := c.byteAt(c.skipBlanks(at)) == '{'
	for {
		start := betweenPairs.skip(c.s, at)
		end := nameBytes.skip(c.s, start)
		sign := end + len(c.quoteAt(end))
		if end == start || c.byteAt(sign) != '=' && (!inMap || c.byteAt(sign) != ':') {
			size := len(oddCookie().FindString(c.after(end, 208)))
			if size == 0 || end == start || inMap {
				return start
			}
			at = end + size
			continue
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
