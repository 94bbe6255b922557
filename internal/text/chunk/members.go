package chunk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	// A type is cut into its members, down to maxDepth. A function is cut around those within it only if it has more than
	// wholeLines, and they have localBytes.
	maxDepth   = 4
	wholeLines = 200
	localBytes = 400
	// maxStretchLines bounds a stretch that is no whole declaration, so that it still points somewhere.
	maxStretchLines = 80
	maxNameBytes    = 80
)

// block is a declaration among a file's lines: from start, where its comments begin, to before end.
type block struct {
	start, line, end int
	name, parent     string
	isType           bool
}

// splitMembers gives each member of a block chunks of its own. What lies between them stays the block's.
func (c *cutter) splitMembers(outer block, depth int) {
	for i := outer.line + 1; i < outer.end; i++ {
		if c.lines[i].form != declaration {
			continue
		}
		member := c.blockAt(i, outer)
		hasMembers := slices.ContainsFunc(c.lines[i+1:member.end], func(l line) bool { return l.form == declaration })
		i = member.end - 1
		isLocal := depth > 0 && !outer.isType && c.bytes(member.start, member.end) < localBytes
		if isLocal || c.isListed(member) {
			continue
		}
		c.splitLoose(outer, member.start)
		if hasMembers && depth < maxDepth && (member.isType || member.end-member.start > wholeLines) {
			c.splitMembers(member, depth+1)
			continue
		}
		first := len(c.chunks)
		c.split(c.open, member.end)
		c.chunks[first].Declaration = &Declaration{Name: member.name, Parent: member.parent, StartLine: member.start + 1, EndLine: member.end}
	}
	c.splitLoose(outer, outer.end)
}

// blockAt returns the declaration of a line. It ends before the next code that is not indented further.
func (c *cutter) blockAt(at int, outer block) block {
	own := c.lines[at]
	b := block{start: at, line: at, end: at + 1, name: own.name, parent: cmp.Or(own.parent, outer.name), isType: own.isType}
	if own.name == "" { // as Rust's impl, which is named by its type
		b.name, b.parent = cmp.Or(own.parent, "impl"), outer.name
	}
	b.name, b.parent = clip.Head(b.name, maxNameBytes), clip.Head(b.parent, maxNameBytes)
	for i := at - 1; i >= c.open && i > outer.line && (c.lines[i].form == leading || c.lines[i].form == inside); i-- {
		if c.lines[i].form == leading {
			b.start = i
		}
	}
	indent := indentOf(own.text)
	for i := at + 1; i < outer.end; i++ {
		switch l := c.lines[i]; {
		case l.form == blank, l.form == leading, l.form == inside && b.end < i:
		case l.form == inside, indentOf(l.text) > indent, indentOf(l.text) == indent && l.form == trailing:
			b.end = i + 1
		default:
			return b
		}
	}
	return b
}

// isListed reports a declaration of one line right beside other code, as in a list of constants. Those share a chunk.
func (c *cutter) isListed(b block) bool {
	if b.end-b.start > 1 {
		return false
	}
	return b.start > 0 && c.lines[b.start-1].isCode() || b.end < len(c.lines) && c.lines[b.end].isCode()
}

// splitLoose puts the lines before to in chunks, as stretches of a block. A few that hold no code, such as a closing
// bracket, join the chunk before them.
func (c *cutter) splitLoose(outer block, to int) {
	from, first := c.open, len(c.chunks)
	if from == to {
		return
	}
	code := slices.IndexFunc(c.lines[from:to], line.isCode)
	if code < 0 && first > 0 && c.bytes(from, to) < crumbBytes {
		c.chunks[first-1].End, c.open = c.lines[to-1].end, to
		return
	}
	c.split(from, to)

	margin := 0
	if outer.name != "" {
		margin = indentOf(c.lines[from+max(code, 0)].text)
	}
	var stretch *Declaration
	for i := first; i < len(c.chunks); i++ {
		last := from
		for c.lines[last].end < c.chunks[i].End {
			last++
		}
		start, end := c.trim(from, last+1)
		startsStatement := c.lines[start].cost < (margin+1)*indentCost && (stretch == nil || start >= stretch.EndLine)
		if startsStatement || c.statement == "" {
			c.statement = nameOf(c.lines[start:end])
		}
		if startsStatement || stretch == nil || end-stretch.StartLine >= maxStretchLines {
			stretch = &Declaration{Name: cmp.Or(outer.name, c.statement), Parent: outer.parent, StartLine: start + 1}
			c.chunks[i].Declaration, c.chunks[i].isLoose = stretch, outer.name == ""
		}
		stretch.EndLine = end
		from = last
		if c.lines[last].end == c.chunks[i].End { // or else the next chunk starts within a long line
			from++
		}
	}
}

// trim drops the blank lines at both ends of a range, but keeps one line.
func (c *cutter) trim(from, to int) (start, end int) {
	for from < to-1 && isBlank(c.lines[from].text) {
		from++
	}
	for from < to-1 && isBlank(c.lines[to-1].text) {
		to--
	}
	return from, to
}

// nameOf names some lines by the first name that they declare, or else by their first code.
func nameOf(lines []line) string {
	if at := slices.IndexFunc(lines, func(l line) bool { return l.name != "" }); at >= 0 {
		return clip.Head(lines[at].name, maxNameBytes)
	}
	const enoughBytes = 20
	var name string
	for _, l := range lines[max(slices.IndexFunc(lines, line.isCode), 0):] {
		if len(name) >= enoughBytes {
			break
		}
		name = strings.TrimSpace(name + " " + strings.TrimSpace(clip.Head(l.text, 2*maxNameBytes)))
	}
	return clip.Head(name, maxNameBytes)
}
