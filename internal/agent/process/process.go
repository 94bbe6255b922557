// Package process runs programs so that nothing they start outlives them, and without the agent's secrets.
package process

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// grace is how long a program has to end when asked, and how long its children may keep its output open.
const grace = 2 * time.Second

// Start starts a command from [exec.CommandContext] in a group of its own, which is asked to end with the context.
// Call kill after the command has been waited for: it ends whatever is left of the group.
func Start(cmd *exec.Cmd) (kill func(), err error) {
	cmd.WaitDelay = grace
	return startGroup(cmd)
}

// Run runs a command that was made with ctx to its end. If ctx ended it, the error is the context's cause.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	kill, err := Start(cmd)
	if err != nil {
		return fmt.Errorf("cannot start the command: %w", err)
	}
	defer kill()
	switch err := cmd.Wait(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay) && ctx.Err() == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return err
	}
}
