package worker

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestReplay(t *testing.T) {
	bed := testbed.Start(t, pipeline.Config{})
	c, err := client.New(bed.Conn, client.Config{})
	if err != nil {
		t.Fatal(err)
	}
	const cache, receipt = "Cache the board state in the browser", "Email a receipt after each payment"
	for _, step := range []struct {
		session string
		input   event.Input
	}{
		{"shared-a", event.Knowledge{ID: "rule", Content: "The board state is cached in the browser."}},
		{"s", event.Result{TaskID: "mail", Subject: receipt, Output: "Sent by the webhook."}},
		{"s", event.Task{ID: "t1", Subject: cache, Scopes: []string{"shared-a"}, Remember: new(false)}},
		{"s", event.Task{ID: "t2", Subject: "Stop the second payment receipt email", DependsOn: []string{"mail"}}},
		{"s", event.Knowledge{ID: "afterwards", Content: cache + ": dropped."}},
	} {
		if task, isTask := step.input.(event.Task); isTask {
			_, err = c.Brief(t.Context(), step.session, task)
		} else {
			_, err = c.Publish(t.Context(), step.session, step.input)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	stored := func() uint64 {
		info, err := bed.Server.Jsz(nil)
		if err != nil {
			t.Fatal(err)
		}
		return info.Messages
	}
	before := stored()
	t.Setenv("TASKBRIEF_NATS", bed.URL)
	run := func(want string, args ...string) string {
		var out strings.Builder
		command := Command()
		command.SetOut(&out)
		command.SetErr(&out)
		if cli.Execute(t.Context(), command, append([]string{"replay", "-s", "s"}, args...)); !strings.Contains(out.String(), want) {
			t.Errorf("%q printed:\n%s\nwant %q", args, &out, want)
		}
		return out.String()
	}
	run("0 of 2 briefs would change")
	run("1 of 1 (100%)")
	run("knowledge rule", "--kinds", "result")
	if out := run(`"id":"rule"`, "--min-score", "0", "--json"); strings.Contains(out, "afterwards") {
		t.Errorf("a task saw a later note: %s", out)
	}
	run("has had no tasks", "-s", "other")
	if after := stored(); after != before {
		t.Errorf("the server held %d messages, and now %d", before, after)
	}
}

func TestAFlagBeatsAConflictingVariable(t *testing.T) {
	t.Setenv("TASKBRIEF_NATS", "nats://127.0.0.1:1")
	t.Setenv("TASKBRIEF_TOKEN", "t")
	t.Setenv("TASKBRIEF_MIN_SCORE", "0.9")
	t.Setenv("TASKBRIEF_PASSWORD", "p")
	command, got := Command(), ""
	command.RunE = func(command *cobra.Command, _ []string) error {
		command.Flags().Visit(func(flag *pflag.Flag) { got += flag.Name + " " })
		return nil
	}
	cli.Execute(t.Context(), command, []string{"--listen", "127.0.0.1:0", "--preset", "high_recall", "--user", "u"})
	if want := "listen preset user password "; got != want {
		t.Errorf("the flags in force are %q, want %q", got, want)
	}
}
