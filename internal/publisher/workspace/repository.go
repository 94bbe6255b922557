package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// repository is one checkout. Git itself is asked for its settings and its index, whose formats only it knows in full.
type repository struct {
	top string
	// gitDir belongs to this checkout, and commonDir is shared by all worktrees.
	gitDir, commonDir string
	ignoresCase       bool

	// synced is the top, or the tree's root if that lies below it.
	synced string
	// tracked holds the files in the index and their folders, by their paths from synced.
	tracked pathSet
	index   stamp
}

// repositoryAt returns the checkout whose top is a folder, or nil.
func repositoryAt(top string) *repository {
	r := &repository{top: top, synced: top, gitDir: filepath.Join(top, ".git")}
	info, err := os.Stat(r.gitDir)
	if err != nil {
		return nil
	}
	if !info.IsDir() {
		if r.gitDir = pathIn(r.gitDir, "gitdir: "); r.gitDir == "" {
			return nil
		}
	}
	r.commonDir = cmp.Or(pathIn(filepath.Join(r.gitDir, "commondir"), ""), r.gitDir)
	return r
}

// pathIn returns the path that one of Git's files holds after a prefix, or "".
func pathIn(file, prefix string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	read, _ := textfile.Open(file) // without text there is no path
	target, ok := strings.CutPrefix(strings.TrimSpace(string(read.Text)), prefix)
	if !ok || target == "" {
		return ""
	}
	return from(filepath.Dir(file), target)
}

func from(folder, file string) string {
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return filepath.Join(folder, file)
}

// isLinkedWorktree also knows one whose repository has moved, as it has within a container.
func (r *repository) isLinkedWorktree() bool {
	return r.commonDir != r.gitDir || filepath.Base(filepath.Dir(r.gitDir)) == "worktrees" && !exists(r.gitDir)
}

func (r *repository) tracks(onDisk string) bool {
	return r != nil && len(onDisk) >= len(r.synced) && r.tracked[norm.NFC.String(within(r.synced, onDisk))]
}

// readSettings returns the files that hold rules for the whole checkout, the weakest first. After an error, these are
// where Git has them by default.
func (r *repository) readSettings(ctx context.Context) (ignoreFiles []string, err error) {
	ignoresCase, caseErr := r.setting(ctx, "--type=bool", "--default=false", "core.ignoreCase")
	r.ignoresCase = ignoresCase == "true"

	var usual string
	if home, err := os.UserHomeDir(); err == nil || os.Getenv("XDG_CONFIG_HOME") != "" {
		usual = filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
	}
	global, err := r.setting(ctx, "--type=path", "--default="+usual, "core.excludesFile")
	if err != nil {
		global = usual
	}
	if global != "" {
		ignoreFiles = append(ignoreFiles, from(r.top, global))
	}
	return append(ignoreFiles, filepath.Join(r.commonDir, "info", "exclude")), cmp.Or(err, caseErr)
}

func (r *repository) setting(ctx context.Context, args ...string) (string, error) {
	out, err := r.git(ctx, append([]string{"config", "--null", "--get"}, args...)...)
	return strings.TrimSuffix(out, "\x00"), err
}

// readIndex keeps the earlier list after an error.
func (r *repository) readIndex(ctx context.Context) error {
	if r.index = stampOf(filepath.Join(r.gitDir, "index")); r.index.info == nil {
		r.tracked = nil
		return nil
	}
	out, err := r.git(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	r.tracked = pathSet{}
	for file := range strings.SplitSeq(norm.NFC.String(out), "\x00") {
		for ; file != "" && file != "." && !r.tracked[file]; file = path.Dir(file) {
			r.tracked[file] = true
		}
	}
	return nil
}

// hookVariables point Git at one repository. A hook that runs sync has them set, and they are wrong for a submodule.
var hookVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"}

func (r *repository) git(ctx context.Context, args ...string) (string, error) {
	// The file system monitor is a program that the repository's settings name, and reading a tree should run none.
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor="}, args...)...)
	command.Dir = r.synced
	command.Env = slices.DeleteFunc(command.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(hookVariables, name)
	})
	out, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		reason, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		return "", fmt.Errorf("git %s: %s", args[0], reason)
	}
	return string(out), err
}
