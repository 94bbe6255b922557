package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	gitIgnore = ".gitignore"
	ownIgnore = ".taskbriefignore"
)

// ignoreFile holds patterns that count from a folder on the disk. Its name is shown to the user.
type ignoreFile struct{ name, folder, patterns string }

// ignoreList is some ignore files, the weakest first. It never changes, and the zero value ignores nothing.
type ignoreList struct {
	files       []ignoreFile
	ignoresCase bool
	// The matcher is not go-git's, which misreads [!a], [[:digit:]] and some uses of **.
	matcher *gitignore.Matcher
}

func (l ignoreList) with(file ignoreFile) ignoreList {
	l.files = append(slices.Clip(l.files), file)
	l.matcher = gitignore.New("")
	for _, f := range l.files {
		l.matcher.AddPatternsWithSource([]byte(l.normalize(f.patterns)), l.pathOf(f.folder), f.name)
	}
	return l
}

func (l ignoreList) match(onDisk string, isFolder bool) gitignore.MatchResult {
	if l.matcher == nil {
		return gitignore.MatchResult{}
	}
	if isFolder {
		return l.matcher.MatchDetail(l.pathOf(onDisk) + "/")
	}
	return l.matcher.MatchDetail(l.pathOf(onDisk))
}

// pathOf spells a path on the disk for the matcher, whose root is the disk's.
func (l ignoreList) pathOf(onDisk string) string {
	return l.normalize(strings.Trim(filepath.ToSlash(onDisk), "/"))
}

func (l ignoreList) normalize(text string) string {
	if l.ignoresCase {
		text = strings.ToLower(text)
	}
	return norm.NFC.String(text)
}

// rules says what is ignored in one folder.
type rules struct {
	// own holds the .taskbriefignore files, any of which beats all of Git's.
	own, git ignoreList
	// repository is nil outside one.
	repository *repository
}

// judge names the file that ignores a path, if any. Wanted says that a .taskbriefignore asks for the path.
func (r rules) judge(onDisk string, isFolder bool) (ignoredBy string, wanted bool) {
	match := r.own.match(onDisk, isFolder)
	wanted = match.Negate
	if !match.Matched && !r.repository.tracks(onDisk) {
		match = r.git.match(onDisk, isFolder)
	}
	if match.Ignored {
		return match.Source, false
	}
	return "", wanted
}

// inside returns the rules for what is in a folder. If a .taskbriefignore asks for the folder, Git's rules still hold for
// each thing in it, but no longer for the folder as a whole.
func (r rules) inside(folder string) rules {
	for wanted := r.own.match(folder, true).Negate; wanted && r.git.match(folder, true).Ignored; folder = filepath.Dir(folder) {
		r.git = r.git.with(ignoreFile{folder: filepath.Dir(folder), patterns: "!/" + regexp.QuoteMeta(filepath.Base(folder))})
	}
	return r
}

// IsKeptOut reports whether a .taskbriefignore keeps a file out, by its path from the top of its repository. The file need not
// exist. An ignore file that cannot be read keeps out all that is under it.
func IsKeptOut(root, file string) bool {
	s := Syncer{root: root}
	var own ignoreList
	folder, steps := root, strings.Split(file, "/")
	for i, step := range steps {
		if err := s.addIgnoreFile(&own, filepath.Join(folder, ownIgnore), folder, os.Lstat); err != nil {
			return true
		}
		folder = filepath.Join(folder, step)
		if own.match(folder, i < len(steps)-1).Ignored {
			return true
		}
	}
	return false
}

// withFilesOf adds a folder's ignore files. Like Git, it follows no link to one.
func (s *Syncer) withFilesOf(folder string, r rules) (rules, error) {
	ownErr := s.addIgnoreFile(&r.own, filepath.Join(folder, ownIgnore), folder, os.Lstat)
	gitErr := s.addIgnoreFile(&r.git, filepath.Join(folder, gitIgnore), folder, os.Lstat)
	return r, errors.Join(ownErr, gitErr)
}

// addIgnoreFile does nothing if there is no such file.
func (s *Syncer) addIgnoreFile(list *ignoreList, file, folder string, stat func(string) (fs.FileInfo, error)) error {
	if info, err := stat(file); isGone(err) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	read, err := textfile.Open(file)
	if err != nil && !errors.Is(err, textfile.ErrNotUTF8) { // such as a comment in Latin-1
		return fmt.Errorf("read the ignore file: %w", err)
	}
	if relative, err := filepath.Rel(s.root, file); err == nil && strings.HasPrefix(file, folder) {
		file = filepath.ToSlash(relative)
	}
	*list = list.with(ignoreFile{name: file, folder: folder, patterns: string(read.Text)})
	return nil
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}
