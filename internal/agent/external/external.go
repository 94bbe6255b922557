// Package external runs a task through another program, such as an agent's command line.
package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/process"
	"github.com/taskbrief/taskbrief/internal/agent/runner"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const maxErrorBytes = 16 << 10

// Program is a command that reads a prompt on its standard input. No shell is involved.
type Program struct {
	Path           string
	Args           []string
	Dir            string
	Environment    []string
	MaxOutputBytes int
	// Format is that of the program's standard output, or nil for plain text.
	Format *Format
}

// Run is a [runner.Executor]. The output is the program's standard output, or the answer in it.
func (p Program) Run(ctx context.Context, job *runner.Job) (string, error) {
	if p.Format == nil {
		stdout := clip.NewBuffer(p.MaxOutputBytes)
		err := p.run(ctx, job, stdout)
		return stdout.String(), err
	}
	stdout := newReport(p.Format, p.Dir, p.MaxOutputBytes)
	err := p.run(ctx, job, stdout)
	answer, files, failure := stdout.outcome()
	// A program that failed before its final event says why in its own error.
	if failure != nil && (err == nil || stdout.failure != "" || stdout.ended) {
		err = errors.Join(errors.New(clip.Middle(failure.Error(), maxErrorBytes)), err)
	}
	job.Files = files
	return clip.Middle(answer, p.MaxOutputBytes), err
}

// run quotes the program's standard error if it fails.
func (p Program) run(ctx context.Context, job *runner.Job, stdout io.Writer) error {
	stderr := clip.NewBuffer(min(p.MaxOutputBytes, maxErrorBytes))
	cmd := exec.CommandContext(ctx, p.Path, p.Args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(job.Brief.Prompt), stdout, stderr
	cmd.Dir = p.Dir
	cmd.Env = slices.Concat(p.Environment, []string{
		"TASKBRIEF_SESSION=" + job.SessionID,
		"TASKBRIEF_RUN_TASK=" + strings.ReplaceAll(job.ID, "\x00", ""), // no variable can hold one
		"TASKBRIEF_RUN_ROLE=" + cmp.Or(job.Role, "worker"),
		"TASKBRIEF_RUN_ATTEMPT=" + strconv.Itoa(job.Attempt),
		"TRACEPARENT=" + job.Traceparent,
	})
	err := process.Run(ctx, cmd)
	if said := strings.TrimSpace(stderr.String()); said != "" {
		job.Logger.Debug("the command wrote to standard error", "text", said)
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, said)
		}
	}
	return err
}
