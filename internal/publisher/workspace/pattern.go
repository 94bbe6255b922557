package workspace

import (
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// pattern is one line of an ignore file.
type pattern struct {
	glob string
	// anchored matches the path from the ignore file's folder. Otherwise the name alone is matched.
	anchored, foldersOnly, negated bool
}

func (p pattern) matches(relative string, isFolder bool) bool {
	if !p.anchored {
		relative = path.Base(relative)
	}
	return (isFolder || !p.foldersOnly) && doublestar.MatchUnvalidated(p.glob, relative)
}

var (
	// gitSyntax finds what doublestar spells differently, and steps over what is escaped already.
	gitSyntax = regexp.MustCompile(`\\.|[{}]|\*{2,}|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]`)
	classes   = strings.NewReplacer("[:digit:]", "0-9", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9",
		"[:upper:]", "A-Z", "[:lower:]", "a-z", "[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t", "[:blank:]", " \t",
		"[:punct:]", `\!-.:-@\[-`+"`"+`\{-~`, "[:graph:]", `\!-.0-~`, "[:print:]", " -.0-~", "[:cntrl:]", "\x01-\x1f")
)

// parsePattern turns a line in Git's syntax into a glob in doublestar's.
func parsePattern(line string) (p pattern, ok bool) {
	glob := strings.TrimRight(line, " ")
	if escapes := len(glob) - len(strings.TrimRight(glob, `\`)); escapes%2 == 1 && glob != line {
		glob += " "
	}
	if strings.HasPrefix(glob, "#") {
		return p, false
	}
	glob, p.negated = strings.CutPrefix(glob, "!")
	glob, p.foldersOnly = strings.CutSuffix(glob, "/")
	p.anchored = strings.Contains(glob, "/")
	glob = gitSyntax.ReplaceAllStringFunc(glob, respell)
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // what is inside, but not the folder itself
	}
	p.glob = strings.TrimPrefix(glob, "/")
	return p, p.glob != "" && doublestar.ValidatePattern(p.glob)
}

func respell(found string) string {
	switch found[0] {
	case '{', '}': // plain letters to Git
		return `\` + found
	case '*':
		return "**"
	case '[':
		members, opener := found[1:len(found)-1], "["
		if strings.IndexAny(members, "!^") == 0 {
			members, opener = members[1:], "[!/" // no class matches a slash
			if strings.HasPrefix(members, "-") {
				members = `\` + members
			}
		}
		if strings.HasPrefix(members, "]") {
			members = `\` + members
		}
		return opener + classes.Replace(members) + "]"
	}
	return found
}
