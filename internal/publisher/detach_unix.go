//go:build unix

package publisher

import (
	"os/exec"
	"syscall"
)

// detach lets a command outlive the hook, whose process group the tool may end.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
