package chunk

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	continuers = wordsOf(") ] } { . else elif except finally catch where end rescue")
	// controls start a statement that may look like a function.
	controls = wordsOf(`if for foreach while switch return new throw await yield case do try catch else delete typeof
		sizeof assert import using synchronized with super this goto lock match`)
	modifiers = wordsOf(`export default declare abstract async pub crate super in ( ) extern "" unsafe const static final
		public private protected internal sealed open data case override suspend inline partial readonly typedef # @`)
	typeWords = wordsOf("class struct interface enum record trait protocol object namespace module mod")
)

// lineReader finds what lines of code declare, from their tokens alone.
type lineReader struct {
	*language
	// inGroup says that the lines are within one of Go's const, var or type groups.
	inGroup bool
	// annotationDepth counts the brackets that an annotation has left open.
	annotationDepth int
}

func (r *lineReader) read(tokens []string, indent int) (_ form, name string) {
	first, last := tokens[0], tokens[len(tokens)-1]
	if indent == 0 {
		r.inGroup = len(tokens) == 2 && last == "(" && (r.variables[first] || r.definers[first])
	}
	if r.isAnnotation(tokens) {
		return leading, ""
	}
	if continuers[first] {
		return trailing, ""
	}
	if name := r.definedName(tokens, indent); name != "" {
		return declaration, name
	}
	switch {
	case first == "impl":
		return declaration, ""
	case first == "#", first == "template", len(tokens) == 2 && last == ":" && first != "try",
		r.bareFunctions && !r.patterns && indent == 0 && (isName(last) || last == "*"): // a return type on its own line
		return leading, ""
	}
	return statement, ""
}

// isAnnotation follows a decorator or an attribute over its lines. One that shares its line with code does not count.
func (r *lineReader) isAnnotation(tokens []string) bool {
	starts := tokens[0] == "@" && at(tokens, 1) != "interface" || tokens[0] == "#" && at(tokens, 1) == "["
	if !starts && r.annotationDepth == 0 {
		return false
	}
	last := tokens[len(tokens)-1]
	hasCode := last == ";" || starts && (last == "}" || last == "{" && openBrackets(tokens) == 1)
	if hasCode || len(tokens) == maxTokens || r.definers[tokens[0]] && isName(at(tokens, 1)) {
		r.annotationDepth = 0
		return false
	}
	r.annotationDepth = max(0, r.annotationDepth+openBrackets(tokens))
	return true
}

func (r *lineReader) definedName(tokens []string, indent int) string {
	const groupIndent = 4
	if r.inGroup && indent == groupIndent && isName(tokens[0]) {
		return tokens[0]
	}
	if r.bareVariables && indent == 0 && isName(tokens[0]) && slices.Contains(tokens, "=") && (tokens[1] == "=" || tokens[1] == ":") {
		return tokens[0]
	}
	if r.bareFunctions && tokens[0] != "#" {
		if name := r.functionName(tokens, indent); name != "" {
			return name
		}
		if equals := slices.Index(tokens, "="); equals > 0 && isName(tokens[equals-1]) && slices.Contains(tokens[:equals], "static") {
			return tokens[equals-1]
		}
	}
	return r.keywordName(tokens, indent)
}

// keywordName returns the name after a keyword such as class, which only modifiers may precede.
func (r *lineReader) keywordName(tokens []string, indent int) string {
	for i, token := range tokens {
		isOuter := indent == 0 || r.lifetimes // Rust's constants are as often in an impl
		if r.definers[token] || r.variables[token] && isOuter && !r.definers[at(tokens, i+1)] {
			return r.nameAfter(token, tokens[i+1:])
		}
		if !modifiers[token] {
			break
		}
	}
	return ""
}

func (r *lineReader) nameAfter(keyword string, rest []string) string {
	if keyword == "func" && at(rest, 0) == "(" { // a method's receiver, unless it is a literal's parameters
		if rest = rest[slices.Index(rest, ")")+1:]; at(rest, 1) != "(" {
			return ""
		}
	}
	switch first := at(rest, 0); {
	case first == "self" && at(rest, 1) == ".":
		rest = rest[2:]
	case first == "!", first == "mut", first == "*" && keyword == "function", first == "class" && keyword == "enum":
		rest = rest[1:]
	}
	// In C, struct and enum also come before each use of the type.
	isUse := r.definers["define"] && keyword != "define" && !slices.Contains([]string{"", "{", ":", "<", "final"}, at(rest, 1))
	isImport := keyword == "mod" && at(rest, 1) == ";" || at(rest, 2) == "require"
	if name := at(rest, 0); isName(name) && !isUse && !isImport {
		return name
	}
	return ""
}

// functionName reads a function that no keyword marks, such as "static int *next(" or "async load(id) {".
func (r *lineReader) functionName(tokens []string, indent int) string {
	open, last := slices.Index(tokens, "("), tokens[len(tokens)-1]
	if r.patterns {
		if name := assignedFunction(tokens); name != "" {
			return name
		}
	}
	if open < 1 || last == ";" || controls[tokens[0]] {
		return ""
	}
	head := tokens[:open]
	if generics := slices.Index(head, "<"); generics > 0 && head[open-1] == ">" {
		head = head[:generics]
	}
	name := head[len(head)-1]
	isExpression := at(head, len(head)-2) == "." || !isName(head[0]) && head[0] != "~" && head[0] != "<" ||
		slices.ContainsFunc(head, func(token string) bool { return strings.Contains(`="+-|!`, token[:1]) || controls[token] })
	if isExpression || !isName(name) || r.definers[name] || name == "async" {
		return ""
	}
	opensBody := last == "{" && openBrackets(tokens) == 1
	if r.patterns { // a call may end with a callback's brace, and a property's value may be a call
		if slices.Contains(head, ":") || !opensBody && (len(head) == 1 || !modifiers[head[0]] && !r.definers[head[0]]) {
			return ""
		}
	} else if isUntyped := len(head) == 1 || at(head, len(head)-2) == ":"; isUntyped && !opensBody && indent > 0 {
		return "" // a call that goes on in the next line
	}
	return name
}

func declaresType(tokens []string, name string) bool {
	return tokens[0] == "impl" || typeWords[at(tokens, slices.Index(tokens, name)-1)]
}

// parentIn returns the type that a declaration's own line gives it to, as in "func (p *Pool) Take(", "void Pool::drain("
// and "impl<T> Lend for Pool<T> {".
func parentIn(tokens []string, name string) (parent string) {
	own := slices.Index(tokens, name)
	switch {
	case at(tokens, own-1) == ":" && at(tokens, own-2) == ":" && isName(at(tokens, own-3)):
		return tokens[own-3]
	case tokens[0] == "func" && at(tokens, 1) == "(" && slices.Contains(tokens, ")"):
		tokens = tokens[2:slices.Index(tokens, ")")]
	case tokens[0] != "impl":
		return ""
	}
	depth := 0
	for _, token := range tokens {
		switch {
		case token == "where", token == "{":
			return parent
		case token == "<", token == "[":
			depth++
		case token == ">", token == "]":
			depth--
		case depth == 0 && isName(token) && token != "impl":
			parent = token
		}
	}
	return parent
}

// assignedFunction reads "name = function", "name = (...) => {" and "name = wrap((...) => {", also with a colon.
func assignedFunction(tokens []string) string {
	sign := slices.IndexFunc(tokens, func(token string) bool { return token == "=" || token == ":" || token == "(" })
	if sign < 1 || tokens[sign] == "(" || !isName(tokens[sign-1]) {
		return ""
	}
	value := tokens[sign+1:]
	if at(value, 1) == "(" && value[0] != "async" && value[0] != "function" {
		value = value[2:]
	}
	if at(value, 0) == "async" {
		value = value[1:]
	}
	if at(value, 0) == "function" || at(value, 0) == "(" && at(value, len(value)-2) == ">" && value[len(value)-1] == "{" {
		return tokens[sign-1]
	}
	return ""
}

func openBrackets(tokens []string) (depth int) {
	for _, token := range tokens {
		switch token {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
	}
	return depth
}

func isName(token string) bool {
	first, _ := utf8.DecodeRuneInString(token)
	return token != "_" && (first == '_' || first == '$' || unicode.IsLetter(first))
}

// at returns a token, or "" past either end.
func at(tokens []string, i int) string {
	if i < 0 || i >= len(tokens) {
		return ""
	}
	return tokens[i]
}
