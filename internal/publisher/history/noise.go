package history

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// pattern compiles an expression when it is first used, since every hook would otherwise pay for it at its start.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	// signature matches the lines of a message that say who made or checked it.
	signature = pattern(`(?i)^\s*(?:(?:[a-z-]+-by|change-id|reviewed-on|cc|author|executed-by|rig|role|claude-session|amp-thread-id|` +
		`entire-checkpoint|git-svn-id|made-with|agent-signature): .*|\W*generated (?:with|by) .*(?:claude|codex|cursor|copilot|amp).*|` +
		`\(cherry picked from commit \w+\)|-{3,}|#\s*conflicts:|#\t.*)\s*$`)
	// markup matches what a pull request's page does not show as text.
	markup     = pattern(`(?s)<!--.*?-->|!\[[^\]\n]*\]\([^)\n]*\)`)
	blankLines = pattern(`\n{3,}`)

	mergeSubject = pattern(`^Merge (?:pull request #\d+ from|(?:remote-tracking )?branch(?:es)? |tag |commit |\S+ into |\S+$)`)
	// conventional matches a prefix such as "chore(deps):", and the marks that a forge or CI reads.
	conventional = pattern(`^\w+(?:\([^)]*\))?!?:|\(#\d+\)|\[(?:skip ci|ci skip)\]`)
	version      = pattern(`\bv?\d+(?:\.\d+)+[\w.+-]*`)
	upgrade      = pattern(`\b(?:bump|bumps|update|upgrade)\b`)
	givesReason  = pattern(`\b(?:because|since|so|for|as|fix|fixes|avoid|cve)\b`)
	fileUpdate   = pattern(`^(?:Update|Create|Delete) \S+\.\w+$|^(?:fixup|squash|amend)! `)
)

var (
	// releaseWords are all that the subject of a version bump says, and emptyWords all that one without a topic does.
	releaseWords = strings.Fields(`bump bumped bumping version versions release released releasing prepare preparing prep publish tag cut
		update sync set add new next development iteration snapshot changelog notes package packages json maven plugin to for from and the of`)
	emptyWords = strings.Fields(`wip fix fixes fixed fixup typo typos lint linter linting format formatting fmt gofmt prettier whitespace cleanup
		clean up minor small misc more some tweak tweaks update updates updated change changes address apply review pr code comments feedback
		suggestions suggestion from nit nits test tests ci build docs readme changelog errors warnings issues initial first commit init
		tmp temp oops again merge conflict conflicts resolve checkpoint save progress work in stuff a the and`)

	maintenanceBots = strings.Fields("dependabot renovate pre-commit-ci greenkeeper snyk-bot weblate crowdin semantic-release release-please allcontributors")
	lockFiles       = strings.Fields("go.sum package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb packages.lock.json")
	manifests       = strings.Fields("go.mod package.json cargo.toml pyproject.toml gemfile pom.xml build.gradle build.gradle.kts composer.json")
	boardFolders    = strings.Fields(".beads/ .backlog/ backlog/tasks/ backlog/completed/ backlog/archive/ backlog/drafts/")
)

// splitMessage returns a message's first line, and the rest without signatures and markup.
func splitMessage(message string) (subject, body string) {
	subject, body, _ = strings.Cut(strings.TrimSpace(strings.ReplaceAll(message, "\r\n", "\n")), "\n")
	body = strings.Join(slices.DeleteFunc(strings.Split(body, "\n"), signature().MatchString), "\n")
	if len(subject) > maxSubjectBytes {
		body = subject + "\n" + body // the subject will be cut
	}
	return strings.TrimSpace(subject), withoutMarkup(body)
}

func withoutMarkup(text string) string {
	if strings.Contains(text, "<!--") || strings.Contains(text, "![") {
		text = markup().ReplaceAllString(text, "")
	}
	return strings.TrimSpace(blankLines().ReplaceAllString(text, "\n\n"))
}

func isMergeSubject(subject string) bool { return mergeSubject().MatchString(subject) }

// whyNoise says why no task would be helped by a commit, or returns "".
func (c *commit) whyNoise() string {
	said := strings.ToLower(conventional().ReplaceAllString(c.subject, " "))
	hasVersion := version().MatchString(said)
	words := strings.FieldsFunc(version().ReplaceAllString(said, " "), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	saysOnly := func(vocabulary []string) bool {
		return all(words, func(word string) bool { return slices.Contains(vocabulary, word) })
	}
	author, files := strings.ToLower(c.author), c.changed()
	switch {
	case saysOnly(releaseWords) && (hasVersion || c.body == "" && (strings.Contains(said, "version") || strings.Contains(said, "release"))):
		return "version bump"
	case slices.ContainsFunc(maintenanceBots, func(bot string) bool { return strings.HasPrefix(author, bot) }),
		strings.HasPrefix(author, "github-actions") && c.body == "":
		return "made by a bot"
	case len(files) == 0 && len(c.files)+len(c.deleted) > 0:
		return "only a board or lock files"
	case len(files) > 0 && all(files, isManifest) && upgrade().MatchString(said) && !givesReason().MatchString(said) &&
		(c.body == "" || strings.HasPrefix(c.body, "Bumps ")):
		return "dependency update"
	case c.body == "" && (saysOnly(emptyWords) || fileUpdate().MatchString(c.subject)):
		return "says nothing"
	}
	return ""
}

func all(items []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !holds(item) })
}

// isBookkeeping reports whether a file changes along with the work without being part of it.
func isBookkeeping(file string) bool {
	return path.Ext(file) == ".lock" || slices.Contains(lockFiles, path.Base(file)) ||
		slices.ContainsFunc(boardFolders, func(folder string) bool {
			return strings.Contains("/"+file, "/"+folder) && (folder[0] == '.' || path.Ext(file) == ".md")
		})
}

func isManifest(file string) bool {
	name := strings.ToLower(path.Base(file))
	return slices.Contains(manifests, name) || strings.HasPrefix(name, "requirements")
}
