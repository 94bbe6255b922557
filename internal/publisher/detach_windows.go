package publisher

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach lets a command outlive the hook, and opens no window for it or for the git that it runs.
func detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}
