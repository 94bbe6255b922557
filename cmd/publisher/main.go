// Command publisher is taskbrief's command-line client.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/taskbrief/taskbrief/internal/publisher"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(publisher.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
