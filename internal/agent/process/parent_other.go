//go:build unix && !linux

package process

import "syscall"

// dieWithParent has no portable form outside Linux.
func dieWithParent(*syscall.SysProcAttr) {}
