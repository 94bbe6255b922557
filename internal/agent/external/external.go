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
	"github.com/taskbrief/taskbrief/pipeline/event"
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
	files, err := newValueFiles(ctx, job)
	defer files.remove()
	if err != nil {
		return "", err
	}
	p.Environment = slices.Concat(p.Environment, files.environment())
	output, failure := p.answer(ctx, job)
	value, err := files.readValue()
	if err != nil {
		return output, errors.Join(failure, fmt.Errorf("cannot use the file in TASKBRIEF_RUN_VALUE: %w", err))
	}
	if len(value) > 0 {
		job.Value = value
	}
	return output, failure
}

func (p Program) answer(ctx context.Context, job *runner.Job) (string, error) {
	if p.Format == nil {
		stdout := clip.NewBuffer(p.MaxOutputBytes)
		stderr, err := p.run(ctx, job, stdout)
		return stdout.String(), explain(err, stdout.String(), stderr, job.Task)
	}
	stdout := newReport(p.Format, p.Dir, p.MaxOutputBytes)
	stderr, err := p.run(ctx, job, stdout)
	answer, files, failure := stdout.outcome()
	switch {
	case stdout.limit != nil && failure != nil:
		err = stdout.limit
	case err != nil && !stdout.ended && stdout.failure == "": // it failed before its final event, and says why in its own error
		err = explain(err, stdout.other.String(), stderr, job.Task)
	case failure != nil:
		err = errors.Join(errors.New(clip.Middle(failure.Error(), maxErrorBytes)), withStderr(err, stderr))
	default:
		err = withStderr(err, stderr)
	}
	job.Files = files
	job.Value = stdout.value
	return clip.Middle(answer, p.MaxOutputBytes), err
}

// explain gives the error of a program whose output has no events to say why it failed.
func explain(err error, stdout, stderr string, task event.Task) error {
	if reached := limitIn(stdout, stderr, task); reached != nil && err != nil {
		return reached
	}
	return withStderr(err, stderr)
}

func withStderr(err error, stderr string) error {
	if err == nil || stderr == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, stderr)
}

// run returns the program's standard error.
func (p Program) run(ctx context.Context, job *runner.Job, stdout io.Writer) (string, error) {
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
	said := strings.TrimSpace(stderr.String())
	if said != "" {
		job.Logger.Debug("the command wrote to standard error", "text", said)
	}
	return said, err
}
