package tools

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	maxFileBytes = 16 << 20
	// maxFolderEntries bounds what is read of one folder.
	maxFolderEntries = 10_000
)

// unlisted are the folders that a listing names but does not enter.
var unlisted = []string{".git", "node_modules", "vendor", "target", "dist", "__pycache__", ".venv", "venv"}

// Workspace is the folder that file tools cannot leave.
type Workspace struct {
	// Dir is its absolute path, without links.
	Dir  string
	root *os.Root
	// editing keeps one task's edit from undoing another's.
	editing sync.Mutex
}

// OpenWorkspace opens a folder by its absolute path.
func OpenWorkspace(dir string) (*Workspace, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Workspace{Dir: dir, root: root}, nil
}

// Close releases the folder.
func (w *Workspace) Close() error { return w.root.Close() }

// resolve returns the path within the workspace that a name leads to, so that a mode's limits apply to a link's
// target. It is the root, though, that keeps every access inside, also if a link changes in between.
func (w *Workspace) resolve(name string) (string, error) {
	const maxPathBytes = 4096
	if name = filepath.FromSlash(strings.TrimSpace(name)); len(name) > maxPathBytes {
		return "", mistakef("a path has at most %d bytes", maxPathBytes)
	}
	existing, missing := filepath.Clean(name), ""
	if !filepath.IsAbs(name) {
		existing = filepath.Join(w.Dir, name)
	}
	// On Windows, even looking at a path on another host would send it the user's credentials.
	for strings.EqualFold(filepath.VolumeName(existing), filepath.VolumeName(w.Dir)) {
		if target, err := filepath.EvalSymlinks(existing); err == nil {
			if local, err := filepath.Rel(w.Dir, filepath.Join(target, missing)); err == nil && filepath.IsLocal(local) {
				return local, nil
			}
			break
		}
		if existing == filepath.Dir(existing) {
			break
		}
		existing, missing = filepath.Dir(existing), filepath.Join(filepath.Base(existing), missing)
	}
	return "", mistakef("%s is outside the workspace: use a path within it", name)
}

// read returns a regular file's bytes. Opening a pipe or a device could block for ever.
func (w *Workspace) read(local string) ([]byte, error) {
	switch info, err := w.root.Stat(local); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist", local)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file: use list_files for a folder", local)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s has more than %d MiB, which is too large for the file tools", local, maxFileBytes>>20)
	}
	return w.root.ReadFile(local)
}

// write replaces a file in one step, so that a killed agent leaves the old or the new one, and never a part.
func (w *Workspace) write(local string, data []byte) error {
	if err := w.root.MkdirAll(filepath.Dir(local), 0o777); err != nil {
		return err
	}
	old, err := w.root.Lstat(local)
	permissions, exists := fs.FileMode(0o666), err == nil
	if exists {
		if permissions = old.Mode().Perm(); !old.Mode().IsRegular() || permissions&0o200 == 0 {
			return fmt.Errorf("%s is not a file that can be written: it is read-only, a folder or a broken link", local)
		}
	}
	draft := filepath.Join(filepath.Dir(local), ".taskbrief-"+rand.Text())
	err = w.root.WriteFile(draft, data, permissions)
	if err == nil && exists {
		err = w.root.Chmod(draft, permissions) // the umask applied to them
	}
	if err == nil {
		err = w.root.Rename(draft, local)
	}
	if err != nil {
		_ = w.root.Remove(draft) // it may not exist
	}
	return err
}

// List names at most limit entries under a folder, preferring those nearest to it. Folders end in a slash.
func (w *Workspace) List(local string, recursive bool, limit int) (string, error) {
	var names []string
	for folders := []string{filepath.ToSlash(local)}; len(folders) > 0 && len(names) <= limit; folders = folders[1:] {
		entries, err := w.entries(folders[0])
		if err != nil && len(names) == 0 {
			return "", err
		}
		for _, entry := range entries {
			name := path.Join(folders[0], entry.Name())
			if entry.IsDir() {
				if recursive && !slices.Contains(unlisted, entry.Name()) {
					folders = append(folders, name)
				}
				name += "/"
			}
			names = append(names, name)
		}
	}
	listed := slices.Sorted(slices.Values(names[:min(len(names), limit)]))
	switch {
	case len(names) == 0:
		return "(empty)", nil
	case len(names) > limit:
		listed = append(listed, "(and more: list a folder to see them)")
	}
	return strings.Join(listed, "\n"), nil
}

func (w *Workspace) entries(local string) ([]fs.DirEntry, error) {
	if info, err := w.root.Stat(local); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", local)
	}
	folder, err := w.root.Open(local)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.ReadDir(maxFolderEntries)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}
