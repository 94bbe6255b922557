package scrub

import "strings"

// manifestReach is how far the data of a Kubernetes Secret may be from its kind.
const manifestReach = 64 << 10

var (
	secretKind  = lazy(`^kind"?: *["']?Secret["',]*\r?\n`)
	compactKind = lazy(`^kind\\*": ?\\*"Secret\\*"(?:\}|, ?\\*")`)
	compactData = lazy(`"(?:data|stringData)\\*": ?\{`)
	dataField   = lazy(`^"?(?:data|stringData)"?:[ {]*$`)
	dataEntry   = lazy(`^"?[\w.-]+"?:(?: +|$)`)
)

// inManifest finds every value of a Kubernetes Secret, whatever its name.
func (c *credentials) inManifest(at int) (next int) {
	if !strings.Contains(c.after(at, 32), "Secret") {
		return at
	}
	if compactKind().MatchString(c.after(at, 48)) {
		return c.inCompactManifest(at)
	}
	if !secretKind().MatchString(c.after(at, 24)) {
		return at
	}
	lineStart := func(at int) int {
		before := c.before(at, manifestReach)
		return at - len(before) + strings.LastIndexByte(before, '\n') + 1
	}
	indentOf := func(line string) int { return len(line) - len(strings.TrimLeft(line, " -")) }
	start := lineStart(at)
	depth := indentOf(c.s[start:at])
	isOutside := func(line string) bool {
		return indentOf(line) < depth || strings.HasPrefix(line, "---") || strings.HasPrefix(line, "```")
	}
	startsItem := func(line string) bool { return strings.Contains(line[:min(len(line), depth)], "-") }
	for start > max(0, at-manifestReach) && !startsItem(c.s[start:]) {
		above := lineStart(start - 1)
		if line := c.s[above:start]; isOutside(line) || strings.HasPrefix(line[indentOf(line):], "kind:") {
			break
		}
		start = above
	}
	inData, entryDepth := false, 0
	next = start
	for line := range strings.Lines(c.s[start:]) {
		indent := indentOf(line)
		text := strings.TrimRight(line[indent:], " \r\n")
		if next > at && (isOutside(line) || startsItem(line) || indent == depth && strings.HasPrefix(text, "kind:")) {
			break
		}
		if indent <= depth {
			inData, entryDepth = dataField().MatchString(text), 0
		} else if inData && text != "" && text[0] != '#' {
			v := value{span: span{next + indent, next + indent + len(text)}}
			if entryDepth == 0 || indent <= entryDepth {
				entryDepth = indent
				v = c.valueAt(v.start + len(dataEntry().FindString(text)))
			}
			c.addIf(v, func(text string) bool { return len(text) > len("|-") })
		}
		next += len(line)
	}
	return next
}

// inCompactManifest reads JSON on one line, as in the annotation that kubectl apply leaves. There the data comes
// before the kind, and by hand it comes after.
func (c *credentials) inCompactManifest(kind int) (next int) {
	before := c.before(kind, manifestReach)
	for _, field := range []string{"kind", "apiVersion"} { // either may belong to the record before
		before = before[max(0, strings.LastIndex(before, field)):]
	}
	from := kind - len(before)
	after, _, _ := strings.Cut(c.after(kind+1, manifestReach), "kind")
	after, _, _ = strings.Cut(after, "apiVersion")
	data := compactData().FindStringIndex(c.s[from : kind+1+len(after)])
	if data == nil {
		return kind
	}
	for next = from + data[1]; ; next = c.skipBlanks(next + 1) {
		name := c.valueAt(next)
		if !name.quoted || c.byteAt(name.next) != ':' {
			return next
		}
		v := c.valueAt(c.skipBlanks(name.next + 1))
		c.addIf(v, func(string) bool { return v.quoted })
		next = v.next
		if c.byteAt(next) != ',' {
			return next
		}
	}
}
