package agent

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/agent/external"
	"github.com/taskbrief/taskbrief/internal/agent/process"
	"github.com/taskbrief/taskbrief/internal/agent/runner"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/client"
)

const shortestPause = 5 * time.Second

// run serves tasks until ctx ends, and then drains.
func (s *settings) run(ctx context.Context, args []string, logger *slog.Logger) error {
	execute, stop, err := s.executor(ctx, args)
	if err != nil {
		return err
	}
	defer stop()
	conn, err := s.connection.Connect("taskbrief agent", nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			logger.Error("NATS refused a subject: check the user's permissions, --session and --inbox-prefix", "error", err)
		} else {
			logger.Error("NATS reported an error", "error", err)
		}
	}))
	if err != nil {
		return err
	}
	defer conn.Close()
	tasks, err := client.New(conn, client.Config{Namespace: string(s.connection.Namespace), Domain: string(s.connection.Domain)})
	if err != nil {
		return err
	}

	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	defer context.AfterFunc(ctx, func() {
		defer stopWork()
		s.awaitDrain(working, logger)
	})()
	return runner.Run(ctx, working, runner.Config{
		Client: tasks, Claim: s.claim, Execute: execute, Concurrency: s.concurrency, Timeout: s.timeout,
		ShortestPause: shortestPause, Logger: logger,
	})
}

// awaitDrain returns when the running tasks have had their time, or at a second signal.
func (s *settings) awaitDrain(working context.Context, logger *slog.Logger) {
	hurried, stop := signal.NotifyContext(working, os.Interrupt, syscall.SIGTERM)
	defer stop()
	logger.Info("stopping: a second signal hands running tasks back at once", "drain", s.drain.String())
	select {
	case <-hurried.Done():
	case <-time.After(s.drain):
	}
}

func (s *settings) executor(ctx context.Context, args []string) (_ runner.Executor, stop func(), err error) {
	if !s.exec {
		return s.builtIn(ctx)
	}
	execute, err := s.program(args)
	return execute, func() {}, err
}

// program finds the command now, so that a misspelt name fails the agent and not every task.
func (s *settings) program(args []string) (runner.Executor, error) {
	path, err := exec.LookPath(args[0])
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, cli.Usagef("%w: give a program and its arguments as separate words, or use sh -c '...' for a shell line", err)
	}
	// A command that calls the publisher must reach this server and tenant, not the default ones.
	where := []string{"TASKBRIEF_NATS=" + s.connection.Address(), "TASKBRIEF_NAMESPACE=" + string(s.connection.Namespace), "TASKBRIEF_JS_DOMAIN=" + string(s.connection.Domain)}
	return external.Program{
		Path: path, Args: args[1:], Dir: s.workspace, MaxOutputBytes: s.outputBytes, Format: external.Formats[s.resultFrom],
		Environment: append(where, process.WithoutOwn(os.Environ(), s.passEnv)...),
	}.Run, nil
}
