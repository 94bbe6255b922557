//go:build unix

package process

import (
	"context"
	"os/exec"
	"syscall"
)

// ShellName is the shell that [Shell] uses.
const ShellName = "/bin/sh"

// Shell returns a command that runs a line of the system's shell.
func Shell(ctx context.Context, line string) *exec.Cmd {
	return exec.CommandContext(ctx, ShellName, "-c", line)
}

func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	// A session, not just a group: a program that asks the terminal for a password then fails instead of hanging.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dieWithParent(cmd.SysProcAttr)
	signal := func(s syscall.Signal) { _ = syscall.Kill(-cmd.Process.Pid, s) } // fails if the group is gone
	cmd.Cancel = func() error {
		signal(syscall.SIGTERM)
		return nil
	}
	return func() { signal(syscall.SIGKILL) }, cmd.Start()
}
