package chunk

import "strings"

// form is the part that a line plays in the outline of source code.
type form uint8

const (
	blank form = iota
	// inside lies within a string or a comment that started on an earlier line.
	inside
	// leading belongs to the code after it: a comment, an annotation or a label.
	leading
	// trailing belongs to the code before it: a closing bracket, or an else.
	trailing
	statement
	declaration
)

const (
	// maxTokens bounds what is kept of a line. The last token is always among them.
	maxTokens = 48
	// maxIndent bounds the levels of nesting, and so the work of cutting.
	maxIndent = 32
	// A statement costs its indent in steps of indentCost, plus one of these.
	declarationCost, gapCost, statementCost, indentCost = 0, 1, 2, 3
	// The other lines cost more than any statement.
	leadingCost  = (maxIndent + 1) * indentCost
	insideCost   = leadingCost + 1
	trailingCost = leadingCost + 2
)

// outlineSource prefers to cut before the comments of the outermost declarations. Depth comes from indentation,
// which, unlike brackets, survives macros, markup and half-written code.
func outlineSource(lines []line, text string, l *language) {
	forms := readForms(lines, text, l)
	lead := -1
	for i, f := range forms {
		lines[i].form, lines[i].cost = f, trailingCost
		switch f {
		case blank:
			if lead >= 0 { // a comment that stands alone
				lines[lead].cost = indentOf(lines[lead].text)*indentCost + gapCost
			}
			lead = -1
		case inside:
			if !isBlank(lines[i].text) {
				lines[i].cost = insideCost
			}
		case leading:
			lines[i].cost = leadingCost
			if lead < 0 {
				lead = i
			}
		case trailing:
			lead = -1
		case statement, declaration:
			lines[i].cost = leadingCost
			if lead < 0 {
				lead = i
			}
			cost := statementCost
			if f == declaration {
				cost = declarationCost
			} else if lead < i || startsParagraph(lines, i) {
				cost = gapCost
			}
			lines[lead].cost, lead = indentOf(lines[i].text)*indentCost+cost, -1
		}
	}
}

func indentOf(text string) int {
	const tabColumns = 4
	indent := run(text, " \t")
	return min(len(indent)+strings.Count(indent, "\t")*(tabColumns-1), maxIndent)
}

// readForms returns each line's form, and notes in the lines the names that they define.
func readForms(lines []line, text string, l *language) []form {
	forms := make([]form, len(lines)+1) // a comment that is never closed ends after the last line
	reader := lineReader{language: l}
	x, current, tokens := newLexer(text, l), 0, make([]string, 0, maxTokens)
	for {
		token, first, last := x.next()
		if len(tokens) > 0 && (first != current || token == "") {
			if f, name := reader.read(tokens, indentOf(lines[current].text)); forms[current] != inside {
				forms[current], lines[current].name = f, name
				if f == declaration {
					lines[current].parent, lines[current].isType = parentIn(tokens, name), declaresType(tokens, name)
				}
			}
			tokens = tokens[:0]
		}
		if token == "" {
			return forms[:len(lines)]
		}
		current = first
		if token != commentToken {
			tokens = append(tokens[:min(len(tokens), maxTokens-1)], token)
		} else if forms[first] == blank {
			forms[first] = leading
		}
		for i := first + 1; i <= last; i++ {
			forms[i] = inside
		}
	}
}
