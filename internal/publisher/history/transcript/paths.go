package transcript

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

var (
	windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	// toolsOwn matches the plans and notes that a tool keeps for itself.
	toolsOwn = regexp.MustCompile(`/\.claude/(plans|projects)/`)
	// toolsWorktree matches the root of a worktree that a tool made, and may have removed since.
	toolsWorktree = regexp.MustCompile(`^.*/(?:\.claude/worktrees|\.worktrees|\.codex/worktrees/[^/]+)/[^/]+/`)
)

// relative names a file from the root of its worktree, as git does. The transcript may come from another system.
func (r *reader) relative(file string) string {
	slashed := func(name string) string {
		if windowsPath.MatchString(name) || windowsPath.MatchString(r.dir) {
			return strings.ReplaceAll(name, `\`, "/")
		}
		return name
	}
	if file = slashed(strings.TrimSpace(file)); file == "" || toolsOwn.MatchString(file) {
		return ""
	}
	if !path.IsAbs(file) && !windowsPath.MatchString(file) {
		file = path.Join(slashed(r.dir), file)
	}
	inside := func(root string) (string, bool) {
		rest, found := strings.CutPrefix(file, strings.TrimSuffix(root, "/")+"/")
		return rest, found && root != ""
	}
	roots := []string{toolsWorktree.FindString(file)}
	if found := project.Find(r.dir); found.IsRepository() {
		// A folder that is gone was a worktree, if the repository has the same file.
		if rest, ok := inside(slashed(r.Dir)); ok && !exists(r.Dir) && exists(filepath.Join(found.Root, rest)) {
			return rest
		}
		roots = append(roots, filepath.ToSlash(found.Root))
	}
	for _, root := range append(roots, slashed(r.Dir), slashed(r.dir)) {
		if rest, ok := inside(root); ok {
			return rest
		}
	}
	return file
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
