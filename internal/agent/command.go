// Package agent is the agent command: its flags, and the wiring of the runner to a program or a model.
package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/agent/external"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/client"
)

const (
	defaultQueue   = "agents"
	maxConcurrency = 500
	minOutputBytes = 1 << 10
	maxOutputBytes = 64 << 20
	minAckWait     = 100 * time.Millisecond
)

// settings holds the flags.
type settings struct {
	connection cli.Connection
	logging    cli.Logging
	queue      client.QueueConfig
	model      modelSettings

	exec                     bool
	resultFrom               string
	workspace, maxOutput     string
	outputBytes              int
	concurrency, maxAttempts int
	timeout, drain           time.Duration
	passEnv                  []string
}

// Command returns the agent's command line.
func Command() *cobra.Command {
	var s settings
	command := &cobra.Command{
		Use:   "agent [flags] --exec -- COMMAND...\n  agent [flags] --model NAME",
		Short: "Runs each briefed task, and publishes its result for the next one to find",
		Example: `  agent --result-from claude --exec -- claude -p --output-format stream-json --verbose --permission-mode acceptEdits
  agent --result-from codex --exec -- codex exec --json --sandbox workspace-write
  agent --max-attempts 3 --exec -- ./solve.sh     try again, with the failure in the brief
  agent --provider ollama --model qwen3 --allow-commands`,
		CompletionOptions:     cobra.CompletionOptions{HiddenDefaultCmd: true},
		DisableFlagsInUseLine: true,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false) // the flags after a command's name are that command's
	s.addRunningFlags(flags)
	s.model.addFlags(flags)
	s.connection.AddFlags(flags, "nats://127.0.0.1:4222")
	s.logging.AddFlags(flags)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := s.finish(args, flags); err != nil {
			return cli.WithExit(cli.ExitUsage, err)
		}
		return s.run(command.Context(), args, s.logging.Logger(command.ErrOrStderr()))
	}
	return command
}

func (s *settings) addRunningFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&s.exec, "exec", false, "run the command after --, with each prompt on its standard input")
	flags.StringVar(&s.resultFrom, "result-from", "text", "read the command's answer and outcome from its JSON output, in this `format`: text, claude or codex")
	flags.StringVar(&s.workspace, "workspace", ".", "`folder` in which tasks run")
	flags.StringVar(&s.queue.Session, "session", "", "take only this `session`'s tasks")
	flags.StringVar(&s.queue.Name, "queue", "", "agents with the same queue `name` share its tasks (default \"agents\", or one for the session)")
	flags.BoolVar(&s.queue.OnlyNew, "only-new", false, "have a new queue skip the tasks that are ready already")
	flags.IntVar(&s.concurrency, "concurrency", 1, "tasks to run at once")
	flags.IntVar(&s.maxAttempts, "max-attempts", 1, "publish a failed task again until it has had this many attempts")
	flags.Var(cli.Duration(&s.timeout, time.Hour), "timeout", "time for one attempt")
	flags.StringVar(&s.maxOutput, "max-output", "256KiB", "`size` of an output that is kept; the middle of a longer one is cut")
	flags.Var(cli.Duration(&s.queue.AckWait, 30*time.Second), "ack-wait", "how long a dead agent's task waits before another takes it")
	flags.Var(cli.Duration(&s.drain, 5*time.Second), "drain", "time for running tasks to finish after a signal, before they are handed back")
	flags.StringSliceVar(&s.passEnv, "pass-env", nil, "`names` of withheld variables that commands get after all")
}

// finish checks the flags, and fills in what follows from them.
func (s *settings) finish(args []string, flags *pflag.FlagSet) error {
	size, err := humanize.ParseBytes(s.maxOutput)
	s.resultFrom = strings.ToLower(strings.TrimSpace(s.resultFrom))
	_, knownFormat := external.Formats[s.resultFrom]
	switch {
	case s.exec != (len(args) > 0) || s.exec == (s.model.endpoint.Model != ""):
		return errors.New("say what runs the tasks: either --exec -- COMMAND, or --model NAME")
	case !knownFormat:
		return fmt.Errorf("--result-from %s: use text, claude or codex", s.resultFrom)
	case !s.exec && s.resultFrom != "text":
		return errors.New("--result-from reads a command's output: use it with --exec")
	case err != nil || size < minOutputBytes || size > maxOutputBytes:
		return fmt.Errorf("--max-output %s: use a size from 1KiB to 64MiB", s.maxOutput)
	case s.concurrency < 1 || s.concurrency > maxConcurrency:
		return fmt.Errorf("--concurrency %d: use 1 to %d, and more agents beyond that", s.concurrency, maxConcurrency)
	case s.maxAttempts < 1:
		return errors.New("--max-attempts counts the first attempt too: use 1 or more")
	case s.timeout <= 0 || s.drain < 0:
		return errors.New("--timeout must be above 0, and --drain 0 or more")
	case s.queue.AckWait < minAckWait:
		return fmt.Errorf("--ack-wait %s leaves no time for heartbeats: use %s or more", s.queue.AckWait, minAckWait)
	}
	s.outputBytes = int(size)
	if s.workspace, err = filepath.Abs(s.workspace); err != nil {
		return err
	}
	if info, err := os.Stat(s.workspace); err != nil || !info.IsDir() {
		return fmt.Errorf("--workspace %s is not a folder: make it, or name another", s.workspace)
	}
	if !s.exec {
		return errors.Join(s.nameQueue(), s.model.finish())
	}
	if flags.Changed("modes") {
		return errors.New("--modes cannot limit what a command does: use it with --model")
	}
	return s.nameQueue()
}

func (s *settings) nameQueue() error {
	name := defaultQueue
	if session := s.queue.Session; session != "" {
		if err := subject.CheckSession(session); err != nil {
			return fmt.Errorf("--session: %w", err)
		}
		name += fmt.Sprintf("-%.6x", sha256.Sum256([]byte(session))) // a session may hold what a consumer's name may not
	}
	if s.queue.Name == "" {
		s.queue.Name = name
	}
	return nil
}
