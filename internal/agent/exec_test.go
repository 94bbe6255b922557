package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestExec(t *testing.T) {
	play(t, map[string]func(scene){
		"prompt":     theCommandGetsThePromptAndNoCredentials,
		"retry":      aRetrySeesItsFailure,
		"killed":     aKilledAgentsTaskIsFinishedByAnother,
		"terminated": aTerminatedAgentHandsItsTaskBack,
		"cancelled":  aCancelledTasksProcessesAreEnded,
		"queues":     queuesAreTakenInOrder,
		"limited":    aLimitedAgentLeavesItsTaskToAnother,
		"values":     valuesPassThroughFiles,
		"events":     aToolsEventsBecomeItsResult,
		"limits":     timeAndOutputAreBounded,
		"zone":       aResultHasItsAgentsDay,
	})
}

func (s scene) awaitCommand() {
	testbed.Eventually(s, func() error {
		_, err := os.Stat(filepath.Join(s.workspace, "started"))
		return err
	})
}

func theCommandGetsThePromptAndNoCredentials(s scene) {
	s.start("--exec", "--", self(), "as-command", "$HOME; *")
	ready := must(s.client.Brief(s.ctx, s.session, event.Task{ID: "a", Subject: "Quote $(this) `and` 'that'"}))
	if got := s.result("a", 1); got.Failed() || got.Output != ready.Brief.Prompt {
		s.Errorf("the result is %+v, want the prompt", got)
	}
	if got, want := s.run(event.Task{ID: "b", Subject: "show settings"}).Output, "[$HOME; *]provider=provider-secret nats= b"; got != want {
		s.Errorf("the command saw %q, want %q", got, want)
	}
}

func aResultHasItsAgentsDay(s scene) {
	if _, err := os.Stat("/usr/share/zoneinfo/Asia/Seoul"); err != nil {
		s.Skip("the zone cannot be set")
	}
	s.start("--exec", "--", self(), "as-command")
	s.contains(s.run(event.Task{ID: "a", Subject: "Rewire the room"}).Time.String(), "+0900")
}

func aRetrySeesItsFailure(s scene) {
	s.start("--max-attempts", "2", "--exec", "--", self(), "as-command")
	s.contains(s.run(event.Task{ID: "a", Subject: "fail first"}).Error, "exit status 3\nthe ledger table is locked")
	s.contains(s.result("a", 2).Output, "## Previous Attempts", "the ledger table is locked")
}

func aKilledAgentsTaskIsFinishedByAnother(s scene) {
	args := []string{"--name", "night shift", "--exec", "--", self(), "as-command"}
	first := s.start(args...)
	s.publish(event.Task{ID: "a", Subject: "hang once"})
	s.awaitCommand()
	must(0, first.Process.Kill())
	s.start(args...)
	s.contains(s.result("a", 1).Output, `The agent "night shift" began this task`)
}

func aCancelledTasksProcessesAreEnded(s scene) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	defer context.AfterFunc(s.ctx, func() { _ = listener.Close() })()
	s.start("--exec", "--", self(), "as-command", listener.Addr().String())
	s.publish(event.Task{ID: "a", Subject: "start a child"})
	child := must(listener.Accept())
	defer child.Close()
	s.publish(event.Forget{ID: "a"})
	must(0, child.SetReadDeadline(time.Now().Add(testbed.Patience)))
	if _, err := io.ReadAll(child); errors.Is(err, os.ErrDeadlineExceeded) {
		s.Error("the command's child still runs")
	}
	s.run(event.Task{ID: "b", Subject: "Go on"})
	if _, err := s.client.Get(s.ctx, s.session, event.Key{Kind: event.KindResult, ID: "a"}); !errors.Is(err, client.ErrNotFound) {
		s.Errorf("the cancelled task's result: %v", err)
	}
}

func queuesAreTakenInOrder(s scene) {
	for _, queue := range []string{"default", "coder", "urgent"} {
		must(s.client.Brief(s.ctx, s.session, event.Task{ID: queue, Subject: "Work", Queue: queue}))
	}
	s.start("--queue", "urgent, coder", "--exec", "--", self(), "as-command")
	s.result("coder", 1)
	resultOf := func(id string) (event.Document, error) {
		return s.client.Get(s.ctx, s.session, event.Key{Kind: event.KindResult, ID: id})
	}
	if must(resultOf("urgent")).Seq > must(resultOf("coder")).Seq {
		s.Error("the urgent task came second")
	}
	if _, err := resultOf("default"); !errors.Is(err, client.ErrNotFound) {
		s.Errorf("another queue's task has a result: %v", err)
	}
}

func aTerminatedAgentHandsItsTaskBack(s scene) {
	if runtime.GOOS == "windows" {
		s.Skip("Windows has no SIGTERM")
	}
	args := []string{"--drain", "10ms", "--exec", "--", self(), "as-command"}
	first := s.start(args...)
	s.publish(event.Task{ID: "a", Subject: "hang once"})
	s.awaitCommand()
	must(0, first.Process.Signal(syscall.SIGTERM))
	if err := first.Wait(); err != nil {
		s.Errorf("the agent ended with %v", err)
	}
	s.start(args...)
	s.contains(s.result("a", 1).Status, "success")
}

func aLimitedAgentLeavesItsTaskToAnother(s scene) {
	s.start("--exec", "--", self(), "as-command", "limited")
	s.publish(event.Task{ID: "a", Subject: "meet a limit"})
	s.awaitCommand()
	s.start("--exec", "--", self(), "as-command", "fresh")
	s.contains(s.result("a", 1).Status, "success")
}

func valuesPassThroughFiles(s scene) {
	s.start("--exec", "--", self(), "as-command")
	const value = `{"cursor":"<a>","n":9007199254740993}`
	s.write("value", "\uFEFF"+value+"\r\n")
	first := s.run(event.Task{ID: "a", Subject: "pass values"})
	inputs, path, _ := strings.Cut(first.Output, "\n")
	if _, err := os.Stat(filepath.Dir(path)); string(first.Value) != value || inputs != "{}" || err == nil {
		s.Errorf("the value is %s, the inputs are %s, and their folder gives %v", first.Value, inputs, err)
	}
	s.write("value", "")
	second := s.run(event.Task{ID: "b", Subject: "pass values", DependsOn: []string{"a"}})
	if !strings.HasPrefix(second.Output, `{"a":`+value+"}\n") || second.Failed() || second.Value != nil {
		s.Errorf("the second result is %+v", second)
	}
	s.write("value", "a text")
	s.contains(s.run(event.Task{ID: "c", Subject: "pass values"}).Error, "TASKBRIEF_RUN_VALUE: it is not one JSON value")
}

func timeAndOutputAreBounded(s scene) {
	s.write("started", "")
	first := s.start("--max-output", "1KiB", "--exec", "--", self(), "as-command")
	if got := s.run(event.Task{ID: "a", Description: strings.Repeat("word ", 50_000) + "end"}).Output; len(got) > 1100 {
		s.Errorf("the output has %d bytes", len(got))
	} else {
		s.contains(got, "## Role", "bytes left out", "word end")
	}
	must(0, first.Process.Kill())
	_ = first.Wait()

	s.workspace = s.TempDir()
	s.start("--timeout", "200ms", "--exec", "--", self(), "as-command")
	s.contains(s.run(event.Task{ID: "b", Subject: "hang once"}).Error, "timed out after 200ms")
}

func aToolsEventsBecomeItsResult(s scene) {
	s.start("--result-from", "Claude", "--max-output", "1KiB", "--exec", "--", self(), "as-command")
	edit := must(json.Marshal(with{"type": "assistant", "message": with{"content": []with{
		{"type": "tool_use", "id": "1", "name": "Write", "input": with{"file_path": filepath.Join(s.workspace, "a.go"), "content": filler("long")}},
	}}}))
	s.write("events", string(edit)+"\n"+`{"type": "result", "subtype": "success", "result": "Done.", "structured_output": [7]}`)
	if got := s.run(event.Task{ID: "a", Subject: "print events"}); got.Failed() || got.Output != "Done." || fmt.Sprint(got.Files) != "[a.go]" || string(got.Value) != "[7]" {
		s.Errorf("the result is %+v", got)
	}
	s.write("events", `{"type": "result", "subtype": "error_max_turns", "is_error": true}`)
	s.contains(s.run(event.Task{ID: "b", Subject: "print events"}).Error, "error_max_turns")
	if got := s.run(event.Task{ID: "c", Subject: "fail first"}).Error; got != "exit status 3\nthe ledger table is locked" {
		s.Errorf("the error is %q", got)
	}
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"} {
		t.Setenv(name, "")
	}
	const local = "--model m --base-url http://127.0.0.1:1 "
	for line, want := range map[string]string{
		"":                                  "either --exec -- COMMAND, or --model NAME",
		"--model m --exec -- go":            "either --exec",
		"--exec -- no-such-program":         "separate words",
		"--modes ask --exec -- go":          "cannot limit what a command does",
		"--max-output lots --exec -- go":    "--max-output lots",
		"--result-from json --exec -- go":   "use text, claude or codex",
		local + "--result-from codex":       "use it with --exec",
		"--concurrency 0 --exec -- go":      "--concurrency 0",
		"--workspace nowhere --exec -- go":  "is not a folder",
		"--session a.b --exec -- go":        "--session",
		"--queue a.b --exec -- go":          "without dots",
		"--ack-wait 1m --exec -- go":        "to the worker as --lease",
		"--model claude-x":                  "set ANTHROPIC_API_KEY",
		"--model m --base-url localhost:1":  "not an HTTP URL",
		local + "--modes ask,cod":           "--modes ask,cod",
		local + "--context-window 10":       "--context-window 10",
		local + "--mcp-config exec_test.go": "exec_test.go, line 1",
	} {
		var said strings.Builder
		command := Command()
		command.SetErr(&said)
		args := append([]string{"--nats", "not a URL"}, strings.Fields(line)...)
		if code := cli.Execute(t.Context(), command, args); code != cli.ExitUsage || !strings.Contains(said.String(), want) {
			t.Errorf("agent %s: exit %d, %q, want %q", line, code, &said, want)
		}
	}
}
