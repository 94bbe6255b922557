// Command agent claims tasks, runs each through a command or a model, and stores its result.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/taskbrief/taskbrief/internal/agent"
	"github.com/taskbrief/taskbrief/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Execute(ctx, agent.Command(), os.Args[1:])
	stop()
	os.Exit(code)
}
