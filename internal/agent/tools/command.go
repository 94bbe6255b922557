package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/process"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

var executeCommand = define(Tool{Needs: Act, Recorded: true, withheld: unlessCommandsAllowed}, "execute_command",
	"Runs a shell line in the workspace, and returns its output. It gets no input, and what it leaves running is ended with it.",
	func(ctx context.Context, task *Task, arguments struct {
		Command string `json:"command" jsonschema:"the shell line"`
	}) (string, error) {
		if strings.TrimSpace(arguments.Command) == "" {
			return "", mistakef("command is empty")
		}
		ctx, cancel := task.LimitCall(ctx)
		defer cancel()
		output := clip.NewBuffer(task.MaxOutputBytes)
		cmd := process.Shell(ctx, arguments.Command)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = task.Workspace.Dir, task.Environment, output, output
		err := process.Run(ctx, cmd)
		return output.String(), err
	})

func unlessCommandsAllowed(task *Task) string {
	if task.AllowCommands {
		return ""
	}
	return "on this agent, which runs without --allow-commands"
}

// LimitCall bounds the time of a command or of a call to an MCP server.
func (b *Box) LimitCall(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, b.CallTimeout, fmt.Errorf("timed out after %s", b.CallTimeout))
}
