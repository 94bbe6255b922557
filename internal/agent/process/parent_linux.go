package process

import "syscall"

// dieWithParent keeps a killed agent's command from running beside the one that another agent starts in its place.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
