package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// run executes a small command tree, whose subcommand prints its flags.
func run(t *testing.T, fail error, args ...string) (code int, output string) {
	t.Helper()
	var (
		out     bytes.Buffer
		logging Logging
	)
	root := &cobra.Command{Use: "tool"}
	url := root.PersistentFlags().String("nats-url", "default", "")
	logging.AddFlags(root.PersistentFlags())
	forget := &cobra.Command{Use: "forget", Args: cobra.NoArgs}
	all, session := forget.Flags().Bool("all", false, ""), forget.Flags().String("session", "", "")
	forget.RunE = func(*cobra.Command, []string) error {
		fmt.Fprintln(&out, *url, *all, *session)
		logging.Logger(&out).Debug("detail")
		return fail
	}
	root.AddCommand(forget)
	root.SetOut(&out)
	root.SetErr(&out)
	return Execute(t.Context(), root, args), out.String()
}

func TestExecute(t *testing.T) {
	for name, c := range map[string]struct {
		variables map[string]string
		args      string
		fail      error
		code      int
		want      string
	}{
		"variables":        {map[string]string{"NATS_URL": "env\r", "FORGET_ALL": "true", "SESSION": "s"}, "forget", nil, 0, "env true s\n"},
		"flag wins":        {map[string]string{"NATS_URL": "env"}, "forget --nats-url flag", nil, 0, "flag false"},
		"stray variable":   {map[string]string{"ALL": "true"}, "forget", nil, 0, "default false"},
		"bad variable":     {map[string]string{"LOG_LEVEL": "loud"}, "forget", nil, ExitUsage, "TASKBRIEF_LOG_LEVEL"},
		"JSON logs":        {nil, "forget --log-level DEBUG", nil, 0, `"msg":"detail"`},
		"text logs":        {nil, "forget --log-level debug --log-format text", nil, 0, "DBG detail"},
		"help":             {nil, "forget --help", nil, 0, "$TASKBRIEF_FORGET_ALL"},
		"unknown command":  {nil, "forgot", nil, ExitUsage, "forget"},
		"extra argument":   {nil, "forget x", nil, ExitUsage, "tool forget --help"},
		"one-line failure": {nil, "forget", errors.New("a\nb\x1b[2J"), ExitFailure, "tool: a b\uFFFD[2J\n"},
		"own code":         {nil, "forget", fmt.Errorf("outer: %w", WithExit(7, errors.New("inner"))), 7, "outer: inner"},
	} {
		t.Run(name, func(t *testing.T) {
			for name, text := range c.variables {
				t.Setenv(variablePrefix+name, text)
			}
			if code, out := run(t, c.fail, strings.Fields(c.args)...); code != c.code || !strings.Contains(out, c.want) {
				t.Errorf("got %d %q, want %d %q", code, out, c.code, c.want)
			}
		})
	}
}
