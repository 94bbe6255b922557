// Package agent is the agent command: its flags, and the wiring of the runner to a program or a model.
package agent

import (
	"encoding/json"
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
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxConcurrency = 500
	minOutputBytes = 1 << 10
	maxOutputBytes = 64 << 20
)

// settings holds the flags.
type settings struct {
	connection cli.Connection
	logging    cli.Logging
	claim      event.ClaimRequest
	model      modelSettings

	exec                 bool
	resultFrom           string
	workspace, maxOutput string
	outputBytes          int
	concurrency          int
	timeout, drain       time.Duration
	passEnv              []string
}

// Command returns the agent's command line.
func Command() *cobra.Command {
	var s settings
	command := &cobra.Command{
		Use:   "agent [flags] --exec -- COMMAND...\n  agent [flags] --model NAME",
		Short: "Claims tasks, runs each with its brief, and stores its result for the next one to find",
		Example: `  agent --result-from claude --exec -- claude -p --output-format stream-json --verbose --permission-mode acceptEdits
  agent --result-from codex --exec -- codex exec --json --sandbox workspace-write
  agent --max-attempts 3 --exec -- ./solve.sh      try again, with the failure in the brief
  agent --queue urgent,coder --exec -- ./solve.sh  take from two queues, in this order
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
	flags.StringSliceVar(&s.claim.Queues, "queue", []string{event.DefaultQueue}, "`names` of the queues to take tasks from, the most urgent first")
	flags.StringVar(&s.claim.Session, "session", "", "take only this `session`'s tasks")
	flags.BoolVar(&s.claim.OnlyNew, "only-new", false, "have a new queue skip the tasks that are ready already")
	flags.StringVar(&s.claim.Agent, "name", "", "the agent's `name` in briefs and the status (default its host and process id)")
	flags.IntVar(&s.concurrency, "concurrency", 1, "tasks to run at once, up to 500, in the same workspace")
	flags.IntVar(&s.claim.MaxAttempts, "max-attempts", 1, "attempts of a task that sets no max_attempts")
	flags.Var(cli.Duration(&s.timeout, time.Hour), "timeout", "time for one attempt")
	flags.StringVar(&s.maxOutput, "max-output", "256KiB", "`size` of an output that is kept; the middle of a longer one is cut")
	flags.Var(cli.Duration(&s.drain, 5*time.Second), "drain", "time for running tasks to finish after a signal, before they are handed back")
	flags.StringSliceVar(&s.passEnv, "pass-env", nil, "`names` of withheld variables that commands get after all")
	flags.String("ack-wait", "", "")
	flags.Lookup("ack-wait").Hidden = true // it is only there to be refused with the way out
}

// finish checks the flags, and fills in what follows from them.
func (s *settings) finish(args []string, flags *pflag.FlagSet) error {
	size, err := humanize.ParseBytes(s.maxOutput)
	s.resultFrom = strings.ToLower(strings.TrimSpace(s.resultFrom))
	_, knownFormat := external.Formats[s.resultFrom]
	switch {
	case flags.Changed("ack-wait"):
		return errors.New("--ack-wait and TASKBRIEF_ACK_WAIT are gone: leave them out, and give that time to the worker as --lease")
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
	case s.claim.MaxAttempts < 1:
		return errors.New("--max-attempts counts the first attempt too: use 1 or more")
	case s.timeout <= 0 || s.drain < 0:
		return errors.New("--timeout must be above 0, and --drain 0 or more")
	}
	s.outputBytes = int(size)
	if s.workspace, err = filepath.Abs(s.workspace); err != nil {
		return err
	}
	if info, err := os.Stat(s.workspace); err != nil || !info.IsDir() {
		return fmt.Errorf("--workspace %s is not a folder: make it, or name another", s.workspace)
	}
	if !s.exec {
		return errors.Join(s.finishClaim(), s.model.finish())
	}
	if flags.Changed("modes") {
		return errors.New("--modes cannot limit what a command does: use it with --model")
	}
	return s.finishClaim()
}

func (s *settings) finishClaim() error {
	if s.claim.Session != "" {
		if err := subject.CheckSession(s.claim.Session); err != nil {
			return fmt.Errorf("--session: %w", err)
		}
	}
	if s.claim.Agent == "" {
		host, _ := os.Hostname() // the process id alone is a name too
		s.claim.Agent = fmt.Sprintf("%.64s:%d", host, os.Getpid())
	}
	body, err := json.Marshal(s.claim)
	if err == nil {
		s.claim, err = event.DecodeClaimRequest(body)
	}
	if err != nil {
		return fmt.Errorf("--queue or --name: %w", err)
	}
	return nil
}
