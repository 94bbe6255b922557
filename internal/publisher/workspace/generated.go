package workspace

import (
	"regexp"
	"strings"
	"unicode"
)

const (
	byMachine = `(?:auto[- ]?|automatically |machine[- ]|programmatically )`
	thisFile  = `(?:(?:(?:the |all )?(?:code|contents?) (?:in|of) )?this(?: \w+){0,2}|the following code|file|code|it) (?:is|was|are|has been) (?:an? )?`
	// bySource is what follows "generated" in a notice. Another noun, as in "generated reports", is the file's subject.
	bySource = `(?: (?:source )?(?:file|code|header|content|bindings))?(?: automatically)?(?:$| (?:by|from|with|using|via|on|at|for|and|do not)\b)`
)

// Each pattern is matched against one clause, so that a comment about other generated things is no notice.
var (
	sureNotice = regexp.MustCompile(`(?i)^@generated(?:$| by| signed| from)|^<auto-?generated|^` + thisFile + `(?:` + byMachine + `@?|@)generated\b|` +
		`^(?:code |file )?` + byMachine + `generated` + bySource + `|^(?:` + thisFile + `)?generated automatically\b`)
	// A plain notice also opens files that a tool started for a person, so it counts only with a warning.
	plainNotice = regexp.MustCompile(`(?i)^(?:` + thisFile + `generated\b|code generated\b|(?:file )?generated` + bySource + `)|\bthis generated (?:file|code)\b`)
	editWarning = regexp.MustCompile(`(?i)\b(?:do not|don't|never|should not|must not) (?:be )?(?:manually |hand[- ])?(?:edit|modif|chang)\w*` +
		`(?:$| (?:this|it|manually|by hand|directly|the file)\b)|\bwill be (?:overwritten|lost)\b`)
	clauseEnd = regexp.MustCompile(`[.!;,]+(?: |$)|(?i:warning|note|notice|important|attention|caution): | [-–—]+ |[()]`)
	// ownClauses parts what notices often run together.
	ownClauses = strings.NewReplacer("DO NOT EDIT", ". DO NOT EDIT. ", "edit: ", "edit. ", "DIRECTLY: ", "DIRECTLY. ", "generated: ", "generated. ")
)

// saysGenerated reports whether a file says of itself that a program wrote it.
func saysGenerated(head string, isProse bool) bool {
	comments := openingComments(head, isProse)
	if !strings.Contains(strings.ToLower(comments), "generated") {
		return false
	}
	noticed, warned := false, false
	for _, clause := range clauseEnd.Split(ownClauses.Replace(comments), -1) {
		clause = strings.Trim(clause, " *=-_!")
		if sureNotice.MatchString(clause) {
			return true
		}
		noticed, warned = noticed || plainNotice.MatchString(clause), warned || editWarning.MatchString(clause)
	}
	return noticed && warned
}

// openingComments returns the text of the comments that open a file, as a generator holds the same notice further
// down. A line that starts in lower case goes on with the one before, and any other starts a clause.
func openingComments(head string, isProse bool) string {
	var text strings.Builder
	closer := ""
	for line := range strings.Lines(head) {
		line = strings.TrimSpace(line)
		switch {
		case closer != "", line == "":
		case strings.HasPrefix(line, "<!--"):
			line, closer = line[4:], "-->"
		case isProse:
			return text.String()
		case strings.HasPrefix(line, "/*"):
			closer = "*/"
		case strings.HasPrefix(line, `"""`), strings.HasPrefix(line, "'''"):
			line, closer = line[3:], line[:3]
		case !strings.ContainsAny(line[:1], "/#;%") && !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, "<?"):
			return text.String()
		}
		if inside, _, closed := strings.Cut(line, closer); closed && closer != "" {
			line, closer = inside, ""
		}
		line = strings.TrimSpace(strings.Trim(line, "/#;%*-=| \t"))
		if line == "" || !unicode.IsLower(rune(line[0])) || strings.HasSuffix(text.String(), " ") {
			text.WriteString(".")
		}
		text.WriteString(" " + line)
	}
	return text.String()
}
