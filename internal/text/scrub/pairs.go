package scrub

import "strings"

const (
	// recordReach is how far a record's value may be from its name.
	recordReach = 240
	space       = `(?:\s|\\+[nrt])*`
	quote       = `\\*["']?`
	nameField   = `(?:\b|\\n)(?i:(?:parameter|option|header|env|var)?_?(?:name|key))` + quote + ` *[:=>]`
)

var (
	// asName matches what comes before a name that is the value of a record's field, such as Kubernetes' `- name: `.
	asName = lazy(`(?:` + nameField + `|\bvariable |--name )` + space + quote + `/?(?:[\w-]+/)*$`)
	// valueField matches the start of the field that holds the value. Its group is the sign.
	valueField = lazy(`(?:\b|\\n)(?i:(?:parameter|default|current)?_?value|default)` + quote + ` *([:=>])>? *|<string(>)|--value( )`)
	recordEnd  = lazy(`\}|/>|</(?i:property|entry|param|dict)>|(?:\n|\\n)(?: *- |\r?\n|---)|` + nameField)
	closingTag = lazy(`^</[\w-]+>`)
	// recordStart matches up to the start of the last record, unless that has a name already.
	recordStart = lazy(`(?s)^.*(?:[{<]|- |(` + nameField + `))`)
)

// inPair finds the secret of a record that has its name in one field and its value in another. It reports whether
// there is such a record.
func (c *credentials) inPair(name span, kind secrecy) bool {
	before := c.before(name.start, 64)
	last := strings.TrimRight(before, " \\\"'")
	if last == "" || strings.IndexByte(":=>/", last[len(last)-1]) < 0 && !strings.HasSuffix(last, "variable") && !strings.HasSuffix(last, "--name") ||
		strings.IndexByte("=:(", c.byteAt(name.end)) >= 0 {
		return false
	}
	field := asName().FindStringIndex(before)
	if field == nil {
		return false
	}
	if at := name.end + len(c.quoteAt(name.end)); at > name.end && c.byteAt(at) == '>' { // <entry key="…">
		if v := c.elementAt(at + 1); v.end > v.start && strings.Contains(before, "key=") {
			c.addValue(v, kind, inCode)
			return true
		}
	}
	rest := c.after(name.end, recordReach)
	closer := len(closingTag().FindString(rest)) // </name> would pass for the next record's field
	if end := recordEnd().FindStringIndex(rest[closer:]); end != nil {
		rest = rest[:closer+end[0]]
	}
	from, sign := name.end, valueField().FindStringSubmatchIndex(rest)
	if sign == nil { // the value may come first
		from = name.start - len(before) + field[0]
		earlier := c.before(from, recordReach)
		start := recordStart().FindStringSubmatchIndex(earlier)
		if start == nil || start[2] >= 0 {
			return false
		}
		from, sign = from-len(earlier)+start[1], valueField().FindStringSubmatchIndex(earlier[start[1]:])
	}
	if sign == nil {
		return false
	}
	if at := from + sign[1]; c.s[from+max(sign[2], sign[4], sign[6])] == '>' {
		c.addValue(c.elementAt(at), kind, inCode)
	} else if v := c.valueAt(at + len(blockScalar().FindString(c.after(at, 80)))); c.endsLine(v.next) || c.quoteAt(v.next) != "" {
		c.addValue(v, kind, inSetting)
	} else {
		c.addValue(v, kind, inCode)
	}
	return true
}
