package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	gitIgnore = ".gitignore"
	ownIgnore = ".taskbriefignore"
)

// pattern is one line of an ignore file.
type pattern struct {
	glob string
	// anchored matches the path from the ignore file's folder. Otherwise the name alone is matched.
	anchored, foldersOnly, negated bool
}

// rules is one ignore file, chained to those that it overrides. Nil ignores nothing.
type rules struct {
	outer    *rules
	name     string
	patterns []pattern
	// A path in the tree becomes one from the file's folder by losing trim and gaining prefix.
	trim, prefix string
}

// match returns the ignore file that has the last word on a path, if any, and whether it ignores the path.
// Any .taskbriefignore beats any .gitignore.
func (r *rules) match(file string, isFolder bool) (by *rules, ignored bool) {
	file = norm.NFC.String(file)
	for ; r != nil; r = r.outer {
		if by != nil && !r.isOwn() {
			continue
		}
		relative, name := r.prefix+strings.TrimPrefix(file, r.trim), path.Base(file)
		for _, p := range slices.Backward(r.patterns) {
			if p.matches(relative, name, isFolder) {
				if by, ignored = r, !p.negated; r.isOwn() {
					return by, ignored
				}
				break
			}
		}
	}
	return by, ignored
}

func (r *rules) isOwn() bool { return r != nil && strings.HasSuffix(r.name, ownIgnore) }

func (p pattern) matches(relative, name string, isFolder bool) bool {
	if p.anchored {
		name = relative
	}
	return (isFolder || !p.foldersOnly) && doublestar.MatchUnvalidated(p.glob, name)
}

// within adds the ignore files of one of the tree's folders.
func (r *rules) within(root, folder string) (_ *rules, err error) {
	trim := ""
	if folder != "." {
		trim = norm.NFC.String(folder) + "/"
	}
	for _, name := range []string{gitIgnore, ownIgnore} {
		name = path.Join(folder, name)
		if r, err = r.with(filepath.Join(root, name), rules{name: name, trim: trim}); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// with adds the patterns of a file, if it exists. Like Git, it does not follow a link.
func (r *rules) with(file string, added rules) (*rules, error) {
	if info, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return r, nil
	}
	read, err := textfile.Open(file)
	if err != nil && !errors.Is(err, textfile.ErrNotUTF8) { // such as a comment in Latin-1
		return nil, fmt.Errorf("read the ignore file: %w", err)
	}
	for line := range strings.Lines(norm.NFC.String(string(read.Text))) {
		if p, ok := parsePattern(strings.TrimSuffix(line, "\n")); ok {
			added.patterns = append(added.patterns, p)
		}
	}
	added.outer = r
	return &added, nil
}

// rulesAbove reads what a repository says of a tree within it: its exclude file, and the ignore files on the way down.
// A tree that they ignore as a whole was asked for by name, and is free of them.
func rulesAbove(root string) (r *rules, err error) {
	top := root
	for !exists(filepath.Join(top, ".git")) {
		if top == filepath.Dir(top) {
			return nil, nil
		}
		top = filepath.Dir(top)
	}
	down, err := filepath.Rel(top, root)
	if err != nil {
		return nil, err
	}
	var steps []string
	if down != "." {
		steps = strings.Split(norm.NFC.String(filepath.ToSlash(down)), "/")
	}
	// These rules are first asked about the way down, so for now they take paths from the top.
	const exclude = ".git/info/exclude"
	if info, err := os.Stat(filepath.Join(top, ".git")); err == nil && info.IsDir() {
		if r, err = r.with(filepath.Join(top, exclude), rules{name: exclude}); err != nil {
			return nil, err
		}
	}
	for i := range steps {
		if r, err = r.within(top, path.Join(".", path.Join(steps[:i]...))); err != nil {
			return nil, err
		}
		if _, ignored := r.match(path.Join(steps[:i+1]...), true); ignored {
			return nil, nil
		}
	}
	for each := r; each != nil && len(steps) > 0; each = each.outer {
		each.name = strings.Repeat("../", len(steps)) + each.name
		each.prefix, each.trim = strings.TrimPrefix(path.Join(steps...)+"/", each.trim), ""
	}
	return r, nil
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

var (
	// escapeOrBrace finds braces, which are plain letters to Git, and steps over what is escaped already.
	escapeOrBrace = regexp.MustCompile(`\\.|[{}]`)
	classes       = strings.NewReplacer("[:digit:]", "0-9", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9",
		"[:upper:]", "A-Z", "[:lower:]", "a-z", "[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t")
)

// parsePattern turns a line in Git's syntax into a glob in doublestar's.
func parsePattern(line string) (p pattern, ok bool) {
	glob := strings.TrimRight(line, " ")
	if strings.HasSuffix(glob, `\`) && glob != line {
		glob += " "
	}
	if strings.HasPrefix(glob, "#") {
		return p, false
	}
	glob, p.negated = strings.CutPrefix(glob, "!")
	glob, p.foldersOnly = strings.CutSuffix(glob, "/")
	p.anchored = strings.Contains(glob, "/")
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // what is inside, but not the folder itself
	}
	p.glob = escapeOrBrace.ReplaceAllStringFunc(classes.Replace(strings.TrimPrefix(glob, "/")), func(found string) string {
		if len(found) == 1 {
			return `\` + found
		}
		return found
	})
	return p, p.glob != "" && doublestar.ValidatePattern(p.glob)
}
