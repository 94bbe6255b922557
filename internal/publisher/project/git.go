package project

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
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
	// The file system monitor is a program that the repository's settings name, and reading a tree should run none.
	command := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.fsmonitor="}, args...)...)
	command.Env = slices.DeleteFunc(command.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(hookVariables, name)
	})
	var complaint bytes.Buffer
	command.Stdout, command.Stderr = output, &complaint
	if err := command.Run(); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("git cannot read %s: %s", dir, cmp.Or(strings.TrimSpace(complaint.String()), err.Error())))
	}
	return nil
}
