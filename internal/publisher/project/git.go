package project

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/publisher/statefile"
)

// hookVariables point git at one repository. They are set in a git hook, and are wrong for any other, such as a submodule.
var hookVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"}

// Git runs git in a folder, and returns its output.
func Git(ctx context.Context, dir string, args ...string) (string, error) {
	var output strings.Builder
	err := StreamGit(ctx, dir, &output, args...)
	return output.String(), err
}

// StreamGit is [Git] for output that may be too large to hold.
func StreamGit(ctx context.Context, dir string, output io.Writer, args ...string) error {
	return FeedGit(ctx, dir, nil, output, args...)
}

// FeedGit is [StreamGit] for a command that reads its input.
func FeedGit(ctx context.Context, dir string, input io.Reader, output io.Writer, args ...string) error {
	// The file system monitor is a program that the repository's settings name, and reading a tree should run none.
	command := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.fsmonitor="}, args...)...)
	command.Env = slices.DeleteFunc(command.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(hookVariables, name)
	})
	var complaint bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = input, output, &complaint
	if err := command.Run(); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("git cannot read %s: %s", dir, cmp.Or(strings.TrimSpace(complaint.String()), err.Error())))
	}
	return nil
}

// Exclude makes this clone ignore one of its files, unless it does already.
func (p Project) Exclude(ctx context.Context, file string) error {
	if _, err := Git(ctx, p.Root, "check-ignore", "--quiet", file); err == nil || !p.IsRepository() {
		return nil
	}
	name, err := filepath.Rel(p.Root, file)
	if err != nil {
		return err
	}
	path := filepath.Join(p.CommonDir, "info", "exclude")
	rules, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return statefile.Replace(path, fmt.Appendf(rules, "\n/%s\n", filepath.ToSlash(name)), 0o644)
}
