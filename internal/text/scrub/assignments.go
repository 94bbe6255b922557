package scrub

import "strings"

// place says how surely a value without quotes is data, and not code or prose.
type place uint8

const (
	inProse place = iota
	inCode
	// inSetting is a line of YAML or of a properties file, or a part of a connection string.
	inSetting
	// inShell is a variable of the environment or a command's argument.
	inShell
)

var (
	// typeThenSign matches the rest of a declaration, as in password: str = "…".
	typeThenSign = lazy(`^(?:: ?| )&?(?i:(?:'static )?str|string|final|secretstr|optional\[str\])\?? ?= ?`)
	// blockScalar matches what puts a value of YAML on the next line.
	blockScalar = lazy(`^[|>][+-]?(?:\r?\n|\\+n) +`)
	schemes     = lazy(`^(?i:basic|bearer|token|api-?key|key|bot|negotiate|ntlm|oauth|ssws|splunk) +`)
	// setter matches the commands and files that part a name from its value by a blank alone.
	setter = lazy(`(?:\b(?:ENV|ARG|setenv|setx|set|SET|config|login \S+)(?: -\S+)? +\S*)$`)
)

// afterName finds the value that is given to a secret's name.
func (c *credentials) afterName(at int) (next int) {
	where := c.nameAround(at)
	name := c.s[where.start:where.end]
	kind := secrecyOf(name)
	if kind == notSecret {
		if strings.HasSuffix(name, "session") { // a browser's list of cookies
			c.inPair(where, maybeSecret)
		}
		return where.end
	}
	if c.inPair(where, kind) {
		return where.end
	}
	v, place := c.assigned(where)
	c.addValue(v, kind, place)
	if !v.quoted && v.end-v.start > maxNameBytes { // a shorter one may hold another name
		return v.end
	}
	return where.end
}

// assigned reads what follows a name, in any of the ways that a name is given a value.
func (c *credentials) assigned(where span) (value, place) {
	name, at := c.s[where.start:where.end], where.end
	if name[0] == '-' && c.byteAt(at) != '=' {
		return c.optionValue(at)
	}
	closing := c.quoteAt(at)
	at += len(closing)
	if c.byteAt(at) == ']' {
		at++
	}
	if c.after(at, 2) == "**" {
		at += 2
	}
	sign := c.skipBlanks(at)
	if b := c.byteAt(at); (b == ':' || b == ' ') && strings.Contains(c.after(at, 20), "=") {
		if declared := len(typeThenSign().FindString(c.after(at, 24))); declared > 0 {
			return c.valueAt(at + declared), inCode
		}
	}
	switch rest := c.after(sign, 3); {
	case rest == "" || strings.HasPrefix(rest, "==") || strings.HasPrefix(rest, "::"):
		return value{}, inProse
	case strings.HasPrefix(rest, ":-") && c.before(where.start, 2) == "${":
		return c.valueAt(sign + 2), inShell
	case strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "=>"), strings.HasPrefix(rest, "?="):
		return c.valueAt(c.skipBlanks(sign + 2)), inCode
	case rest[0] == '=' || rest[0] == ':':
		return c.afterSign(where, sign, closing != "")
	case rest[0] == '>' && sign == where.end && c.opensTag(where.start):
		return c.elementAt(sign + 1), inCode
	case sign > at && closing == "" && c.opensTag(where.start): // an element with attributes
		if size := strings.IndexByte(c.after(at, 200), '>'); size > 0 && c.s[at+size-1] != '/' && strings.Contains(c.s[at:at+size], "=") {
			return c.elementAt(at + size + 1), inCode
		}
	case rest[0] == '(' && c.quoteAt(sign+1) != "" && (name == "PASSWORD" || isSetterCall(name)):
		return c.valueAt(sign + 1), inCode
	case rest[0] == ',' && closing != "" && c.byteAt(where.start-len(closing)-1) == '(':
		// A call such as Setenv(name, value). In a longer list, the next string is only another name.
		if v := c.valueAt(c.skipBlanks(sign + 1)); v.quoted && c.byteAt(v.next) == ')' {
			v.quoted = uppercase[name[len(name)-1]]
			return v, inCode
		}
	case rest[0] == '|' && strings.HasSuffix(strings.TrimRight(c.before(where.start, 8), " `*"), "|"):
		return c.inProseAt(c.skipBlanks(sign + 1))
	case sign > at && closing == "":
		return c.afterBlank(where, sign)
	}
	return value{}, inProse
}

func isSetterCall(name string) bool {
	method := strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
	return strings.HasPrefix(method, "set") || strings.HasPrefix(method, "with") || method == "password" && len(name) > len(method)
}

func (c *credentials) afterSign(where span, sign int, nameIsQuoted bool) (value, place) {
	name, from := c.s[where.start:where.end], sign+1
	if c.after(from, 3) == "** " {
		from += 2
	}
	at := c.skipBlanks(from)
	if c.after(at, 6) == "!!str " {
		at += 6
	}
	if b := c.byteAt(at); b == '|' || b == '>' {
		if size := len(blockScalar().FindString(c.after(at, 80))); size > 0 {
			if v := c.bareAt(at + size); c.endsLine(v.next) {
				return v, inCode
			}
		}
	}
	isTight := c.s[sign] == '=' && sign == where.end && at == from
	if c.byteAt(at) == '[' && c.quoteAt(at+1) != "" && nameIsQuoted { // a header's list of values
		v := c.valueAt(at + 1)
		v.quoted = false
		return v, inProse
	}
	if c.byteAt(at) == '{' && isTight && c.byteAt(where.start-1) == ';' { // ODBC's quotes
		if size := strings.IndexByte(c.after(at, 128), '}'); size > 0 {
			return value{span: span{at + 1, at + size}}, inCode
		}
	}
	v := c.valueAt(at)
	opensString := c.quoteAt(at) != ""
	switch {
	case opensString && !nameIsQuoted && strings.IndexByte(" \t+,.;)]}\\", c.byteAt(v.start)) >= 0,
		opensString && quotes[c.byteAt(v.start)] && c.byteAt(c.skipBlanks(v.start+1)) == '+':
		return value{}, inProse // the quote closes a string, as in "password=" + password
	case at > from && c.s[sign] == '=' && sign == where.end && strings.Contains(c.s[v.start:v.end], "="):
		return value{}, inProse // it is empty, and the next variable follows
	case isTight && (lowercase.count(name) == 0 || name[0] == '-'):
		return v, inShell
	case isTight && strings.IndexByte(",)", c.byteAt(v.next)) < 0 && (c.byteAt(v.next) != ';' || !strings.Contains(name, ".")),
		c.s[sign] == ':' && at > from && c.startsLine(where.start) && (c.endsLine(v.next) || c.quoteAt(v.next) != ""),
		c.s[sign] == ':' && strings.Contains(c.before(where.start, 9), "-pass"): // OpenSSL's -passin pass:…
		return v, inSetting
	}
	return v, inCode
}

// afterBlank reads a value that no sign comes before, as in SQL, a Dockerfile, .netrc and a sentence.
func (c *credentials) afterBlank(where span, at int) (value, place) {
	name := c.s[where.start:where.end]
	for _, verb := range []string{"is: ", "is now ", "is ", "was ", "to "} {
		if strings.HasPrefix(c.s[at:], verb) {
			return c.inProseAt(at + len(verb))
		}
	}
	v := c.valueAt(at)
	switch {
	case v.quoted && c.s[at] == '\'' && (name == "PASSWORD" || strings.HasSuffix(c.before(where.start, 5), "with ")):
		return v, inCode
	case !c.endsLine(v.next) && c.quoteAt(v.next) == "":
	case name == "requirepass", name == "masterauth":
		return v, inSetting
	case c.startsLine(where.start) && uppercase.count(name) == 0:
		v.quoted = v.quoted && c.s[at] != '`'
		if v.quoted || !isWords(c.s[v.start:v.end]) {
			return v, inCode
		}
	case setter().MatchString(c.before(where.start, 48)):
		if lowercase.count(name) == 0 {
			return v, inSetting
		}
		return v, inCode
	}
	return c.inProseAt(at)
}

func (c *credentials) inProseAt(at int) (value, place) {
	v := c.valueAt(at)
	v.quoted = false // a sentence puts names in quotes too
	return v, inProse
}

func (c *credentials) startsLine(at int) bool {
	before := strings.TrimRight(c.before(at, 80), " \t-")
	return before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, `\n`)
}

// opensTag reports whether the name at an offset is that of an element, perhaps after its namespace.
func (c *credentials) opensTag(at int) bool {
	return strings.HasSuffix(strings.TrimRight(c.before(at, 16), letterBytes+":"), "<")
}

// elementAt reads the text of an XML element, which is as good as quoted.
func (c *credentials) elementAt(at int) value {
	at = c.skipBreaks(at)
	closer := "</"
	if c.after(at, 9) == "<![CDATA[" {
		at, closer = at+9, "]]>"
	}
	text, _, closed := strings.Cut(c.after(at, 1024), closer)
	if text = strings.TrimSpace(text); !closed || strings.ContainsAny(text, "<\n") {
		return value{}
	}
	return value{span{at, at + len(text)}, true, at + len(text)}
}

// addValue keeps a value if it is a secret for such a name in such a place.
func (c *credentials) addValue(v value, kind secrecy, place place) {
	if scheme := len(schemes().FindString(c.after(v.start, 16))); scheme > 0 && kind != passwordName && v.end > v.start {
		v, kind, place = c.bareAt(v.start+scheme), tokenName, inSetting
	}
	c.addIf(v, func(text string) bool {
		switch {
		case !v.quoted && place != inShell && isExpression(text), isPath(text), !v.quoted && place == inCode && namesSecret(text):
			return false
		case kind == passwordName && place != inProse:
			return isPassword(text, v.quoted, place)
		case kind == tokenName && place != inProse:
			return isToken(text, v.quoted, place)
		case place == inProse:
			return kind != maybeSecret && len(text) >= 10 && alphanumeric.nextRun(text, 0, 8).end > 0 && digits.count(text) > 0 && looksRandom(text) &&
				!digest().MatchString(text) && !strings.ContainsAny(text, "=/:")
		}
		return looksRandom(text)
	})
}
