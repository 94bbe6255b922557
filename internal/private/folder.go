// Package private keeps what a user stores to that user: its folders, and the connections to it on this machine.
package private

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const ignoreFile = ".gitignore"

// Folder makes a folder if need be, keeps our entries in it out of git, and closes them to other users. The patterns, as
// [filepath.Match] takes them, say which entries are ours. A folder that has no others is treated so as a whole. Of any
// other, such as a repository's root, the rest is left as it is.
func Folder(dir string, patterns ...string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	isAllOurs := !isWorkingFolder(dir)
	var failures []error
	for _, entry := range entries {
		if matchesAny(patterns, entry.Name()) {
			failures = append(failures, closeToOthers(filepath.Join(dir, entry.Name())))
		} else if entry.Name() != ignoreFile {
			isAllOurs = false
		}
	}
	if isAllOurs {
		failures = append(failures, closeToOthers(dir))
	}
	return errors.Join(append(failures, ignore(dir, patterns, isAllOurs))...)
}

// isWorkingFolder is true for a folder that its user works in, however empty it is yet.
func isWorkingFolder(dir string) bool {
	named, _ := os.Stat(dir)
	working, _ := os.Stat(".")
	return os.SameFile(named, working)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name) // the patterns are constants
		return matches
	})
}

// closeToOthers leaves alone what another user owns, such as a mounted volume.
func closeToOthers(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o077 != 0 {
		err = os.Chmod(path, info.Mode()&^0o077)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// ignore adds the lines that the folder's ignore file lacks.
func ignore(dir string, patterns []string, isAllOurs bool) error {
	path := filepath.Join(dir, ignoreFile)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if isAllOurs && len(text) == 0 {
		return os.WriteFile(path, []byte("*\n"), 0o600)
	}
	lines := strings.Fields(string(text))
	var missing []string
	for _, pattern := range patterns {
		if !slices.Contains(lines, "/"+pattern) {
			missing = append(missing, "/"+pattern)
		}
	}
	if len(missing) == 0 || slices.Equal(lines, []string{"*"}) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n# taskbrief's data\n" + strings.Join(missing, "\n") + "\n")
	return errors.Join(err, file.Close())
}
