// Package project finds the repository that a folder belongs to, and names its session. It reads git's files itself,
// because starting git would be a large part of the time that a prompt waits for its hook.
package project

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// Project is a git repository, or else just a folder.
type Project struct {
	// Root is the top of the worktree.
	Root string
	// Home is the same for every worktree of a repository. It is usually the root of the first one.
	Home string
	// GitDir belongs to this worktree, and CommonDir is shared by all. Both are empty outside a repository.
	GitDir, CommonDir string
}

// IsRepository reports whether the project is more than a folder.
func (p Project) IsRepository() bool { return p.GitDir != "" }

// IsLinkedWorktree also knows one whose repository has moved, as it has within a container.
func (p Project) IsLinkedWorktree() bool {
	_, err := os.Stat(p.GitDir)
	return p.CommonDir != p.GitDir || err != nil && filepath.Base(filepath.Dir(p.GitDir)) == "worktrees"
}

// Find returns the project that a path is in. The path need not exist.
func Find(path string) Project {
	path, _ = filepath.Abs(path) // fails only if the working folder is gone
	for dir := path; ; dir = filepath.Dir(dir) {
		if found := At(dir); found.IsRepository() {
			return found
		}
		if dir == filepath.Dir(dir) {
			return Project{Root: path, Home: resolve(path)}
		}
	}
}

// At returns the repository whose worktree has its top in a folder, or else the zero project.
func At(dir string) Project {
	// A linked worktree has a file that names its git folder, and that folder has one that names the shared folder.
	gitDir := filepath.Join(dir, ".git")
	if info, err := os.Stat(gitDir); err != nil || !info.IsDir() {
		gitDir = pathIn(gitDir, "gitdir:")
	}
	if gitDir == "" {
		return Project{}
	}
	commonDir := cmp.Or(pathIn(filepath.Join(gitDir, "commondir"), ""), gitDir)
	home := resolve(commonDir)
	if filepath.Base(home) == ".git" {
		home = filepath.Dir(home)
	}
	return Project{Root: dir, Home: home, GitDir: gitDir, CommonDir: commonDir}
}

// pathIn returns the path that one of git's files holds after a prefix, or "".
func pathIn(pointer, prefix string) string {
	if info, err := os.Stat(pointer); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, _ := textfile.Open(pointer) // without text there is no path
	target, found := strings.CutPrefix(string(file.Text), prefix)
	target = strings.TrimSpace(target)
	switch {
	case !found || target == "":
		return ""
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(resolve(filepath.Dir(pointer)), target)
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
