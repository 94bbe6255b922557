package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	gitIgnore = ".gitignore"
	ownIgnore = ".taskbriefignore"
)

// ignoreFile is chained to the files that it overrides. Nil ignores nothing.
type ignoreFile struct {
	outer *ignoreFile
	// name is shown to the user, and patterns count from folder.
	name, folder string
	ignoresCase  bool
	patterns     []pattern
}

// normalize spells a path or a pattern in the one way that they are matched.
func (f *ignoreFile) normalize(text string) string {
	if f.ignoresCase {
		text = strings.ToLower(text)
	}
	return norm.NFC.String(text)
}

// match returns the file that has the last word on a path on the disk, if any, and whether it ignores the path.
func (f *ignoreFile) match(onDisk string, isFolder bool) (by *ignoreFile, ignored bool) {
	for ; f != nil; f = f.outer {
		relative := f.normalize(within(f.folder, onDisk))
		for _, p := range slices.Backward(f.patterns) {
			if p.matches(relative, isFolder) {
				return f, !p.negated
			}
		}
	}
	return nil, false
}

// within returns the path, with slashes, from a folder to something under it.
func within(folder, onDisk string) string {
	return strings.TrimPrefix(filepath.ToSlash(onDisk[len(folder):]), "/")
}

// rules says what is ignored in one folder.
type rules struct {
	// own holds the .taskbriefignore files, any of which beats all of Git's.
	own, git *ignoreFile
	// repository is nil outside one.
	repository *repository
	// folderIgnoredBy is set in a folder that Git ignores, which is entered only for its tracked files.
	folderIgnoredBy *ignoreFile
}

// verdict is what the rules say of one path.
type verdict struct {
	// ignoredBy is nil for a path that is not ignored.
	ignoredBy *ignoreFile
	// wanted says that a .taskbriefignore asks for the path.
	wanted bool
	// inside holds the rules that a folder passes on.
	inside rules
}

func (r rules) judge(onDisk string, isFolder bool) verdict {
	v := verdict{inside: r}
	if by, ignored := r.own.match(onDisk, isFolder); ignored {
		v.ignoredBy = by
	} else if by != nil {
		v.wanted, v.inside.folderIgnoredBy = true, nil
	} else {
		if by, ignored := r.git.match(onDisk, isFolder); ignored && r.folderIgnoredBy == nil {
			v.inside.folderIgnoredBy = by
		}
		if v.inside.folderIgnoredBy != nil && !r.repository.tracks(onDisk) {
			v.ignoredBy = v.inside.folderIgnoredBy
		}
	}
	return v
}

// withFilesOf adds a folder's ignore files. Like Git, it follows no link to one.
func (s *Syncer) withFilesOf(folder string, r rules) (_ rules, err error) {
	added := ignoreFile{folder: folder, outer: r.own}
	if r.own, err = s.readIgnoreFile(filepath.Join(folder, ownIgnore), os.Lstat, added); err != nil {
		return r, err
	}
	added.outer, added.ignoresCase = r.git, r.repository != nil && r.repository.ignoresCase
	r.git, err = s.readIgnoreFile(filepath.Join(folder, gitIgnore), os.Lstat, added)
	return r, err
}

// readIgnoreFile fills in the name and the patterns. If there is no such file, it returns the outer one.
func (s *Syncer) readIgnoreFile(file string, stat func(string) (fs.FileInfo, error), f ignoreFile) (*ignoreFile, error) {
	if info, err := stat(file); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.Mode().IsRegular() {
		return f.outer, nil
	}
	read, err := textfile.Open(file)
	if err != nil && !errors.Is(err, textfile.ErrNotUTF8) { // such as a comment in Latin-1
		return nil, fmt.Errorf("read the ignore file: %w", err)
	}
	f.name = file
	if relative, err := filepath.Rel(s.root, file); err == nil && strings.HasPrefix(file, f.folder) {
		f.name = filepath.ToSlash(relative)
	}
	for line := range strings.Lines(f.normalize(string(read.Text))) {
		if p, ok := parsePattern(strings.TrimSuffix(line, "\n")); ok {
			f.patterns = append(f.patterns, p)
		}
	}
	return &f, nil
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}
