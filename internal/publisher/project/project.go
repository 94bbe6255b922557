// Package project finds the repository that a folder belongs to, and names its session. It reads git's files itself,
// because starting git would be a large part of the time that a prompt waits for its hook.
package project

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const maxNameBytes = 64

// Project is a git repository, or else just a folder.
type Project struct {
	// Root is the top of the worktree.
	Root string
	// Home is the same for every worktree of a repository. It is usually the root of the first one.
	Home string

	IsRepository bool
}

// Find returns the project that a path is in. The path need not exist.
func Find(path string) Project {
	path, _ = filepath.Abs(path) // fails only if the working folder is gone
	for dir := path; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			// A worktree has a file that names its git folder, and that folder has one that names the shared folder.
			own := follow(filepath.Join(dir, ".git"), "gitdir:", filepath.Join(dir, ".git"))
			shared := resolve(follow(filepath.Join(own, "commondir"), "", own))
			if filepath.Base(shared) == ".git" {
				shared = filepath.Dir(shared)
			}
			return Project{Root: dir, Home: shared, IsRepository: true}
		}
		if dir == filepath.Dir(dir) {
			return Project{Root: path, Home: resolve(path)}
		}
	}
}

// follow returns the path that a file holds after a prefix, or the fallback if there is no such file.
func follow(pointer, prefix, fallback string) string {
	file, err := textfile.Open(pointer)
	if err != nil {
		return fallback
	}
	target := strings.TrimSpace(strings.TrimPrefix(string(file.Text), prefix))
	if filepath.IsAbs(target) {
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

// Session is the project's name, and a hash of its place that tells it from others of that name.
func (p Project) Session() string {
	words := strings.FieldsFunc(strings.TrimSuffix(filepath.Base(p.Home), ".git"), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r)
	})
	// The prefix keeps a folder named shared-api from becoming a scope that every session may read.
	return fmt.Sprintf("repo-%s-%.4x", clip.Head(strings.Join(words, "-"), maxNameBytes), sha256.Sum256([]byte(p.Home)))
}
