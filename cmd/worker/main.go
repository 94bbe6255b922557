// Command worker takes each task.created from JetStream, and publishes task.ready with a brief.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/worker"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Execute(ctx, worker.Command(), os.Args[1:]))
}
