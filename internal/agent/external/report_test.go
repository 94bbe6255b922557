package external

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func call(id, tool, path string) string {
	return fmt.Sprintf(`{"type": "assistant", "message": {"content": [{"type": "tool_use", "id": %q, "name": %q, "input": {"file_path": %q}}]}}`, id, tool, path)
}

func success(denials ...string) string {
	return `{"type": "result", "subtype": "success", "is_error": false, "result": "Fixed.", "permission_denials": [` + strings.Join(denials, ",") + `]}`
}

func patch(status, path string) string {
	return fmt.Sprintf(`{"type": "item.completed", "item": {"type": "file_change", "status": %q, "changes": [{"path": %q, "kind": "add"}]}}`, status, path)
}

func TestOutcomes(t *testing.T) {
	const (
		init        = `{"type": "system", "subtype": "init", "cwd": "/box"}`
		saying      = `{"type": "assistant", "message": {"content": [{"type": "text", "text": "Looking."}]}}`
		subagent    = `{"type": "assistant", "parent_tool_use_id": "9", "message": {"content": [{"type": "text", "text": "Aside."}]}}`
		failedCall  = `{"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "2", "is_error": true, "content": "no"}]}}`
		deniedWrite = `{"tool_name": "Write", "tool_use_id": "2", "tool_input": {"file_path": "b.go"}}`
		deniedShell = `{"tool_name": "Bash", "tool_use_id": "3", "tool_input": {"command": "make test"}}`
		message     = `{"type": "item.completed", "item": {"type": "agent_message", "text": "Fixed."}}`
		lost        = `{"type": "error", "message": "Reconnecting"}`
		completed   = `{"type": "turn.completed", "usage": {}}`
	)
	workspace := t.TempDir()
	editA := call("1", "Edit", filepath.Join(workspace, "lib", "a.go"))
	indented, _ := json.MarshalIndent(json.RawMessage(success()), "", " ")
	for name, c := range map[string]struct {
		lines                  []string
		answer, files, failure string
	}{
		"claude edits":            {[]string{init, editA, editA, call("2", "Write", "b.go"), failedCall, call("3", "Read", "c.go"), call("4", "Write", "/box/d.go"), success()}, "Fixed.", "d.go lib/a.go", ""},
		"claude list":             {[]string{"[" + editA + "," + success() + "]"}, "Fixed.", "lib/a.go", ""},
		"claude indented":         {[]string{string(indented)}, "Fixed.", "", ""},
		"claude amid noise":       {[]string{"An update is available", `{"type": "user", "message": {"content": "text"}}`, success(), "[1] Done"}, "Fixed.", "", ""},
		"claude structured":       {[]string{`{"type": "result", "result": "", "structured_output": {"n": 1}}`}, `{"n": 1}`, "", ""},
		"claude out of turns":     {[]string{saying, subagent, `{"type": "result", "subtype": "error_max_turns", "errors": ["Reached 3"]}`}, "Looking.", "", "error_max_turns: Reached 3"},
		"claude without credit":   {[]string{`{"type": "result", "subtype": "success", "is_error": true, "result": "No credit"}`}, "", "", "No credit"},
		"claude refusing":         {[]string{`{"type": "result", "subtype": "success", "stop_reason": "refusal", "result": "No."}`}, "No.", "", "refused"},
		"claude denied an edit":   {[]string{editA, call("2", "Write", "b.go"), success(deniedWrite)}, "Fixed.", "lib/a.go", "(Write b.go): run it with --permission-mode"},
		"claude denied all":       {[]string{success(deniedShell)}, "Fixed.", "", "(Bash make test)"},
		"claude denied a command": {[]string{editA, success(deniedShell)}, "Fixed.\n\nCalls that were not allowed: Bash make test", "lib/a.go", ""},
		"claude stopped":          {[]string{saying, editA}, "Looking.", "lib/a.go", "no final event"},
		"claude as text":          {[]string{"Plain words"}, "Plain words", "", "--output-format stream-json"},
		"codex edits":             {[]string{lost, patch("completed", filepath.Join(workspace, "a.go")), message, completed}, "Fixed.", "a.go", ""},
		"codex read-only":         {[]string{patch("failed", "a.go"), message, completed}, "Fixed.", "", "(a patch to a.go): run it with --sandbox"},
		"codex failing":           {[]string{lost, `{"type": "turn.failed", "error": {"message": "No credit"}}`}, "", "", "No credit"},
		"codex cut off":           {[]string{message, lost}, "Fixed.", "", "Reconnecting"},
		"codex stopped":           {[]string{completed, `{"type": "turn.started"}`}, "", "", "exec --json"},
	} {
		for _, output := range []string{strings.Join(c.lines, "\n"), "\uFEFF" + strings.Join(c.lines, "\r\n") + "\r\n"} {
			r := newReport(Formats[strings.Fields(name)[0]], workspace, 1000)
			for piece := range slices.Chunk([]byte(output), 7) {
				_, _ = r.Write(piece)
			}
			answer, files, err := r.outcome()
			if strings.Trim(answer, "\uFEFF\r\n") != c.answer || strings.Join(files, " ") != c.files ||
				(err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
				t.Errorf("%s: got %q, %q, %v", name, answer, files, err)
			}
		}
	}
}

func TestAnEndlessLineIsPassedOver(t *testing.T) {
	r := newReport(Formats["claude"], t.TempDir(), 1000)
	block := make([]byte, maxLineBytes/4)
	for range 6 {
		_, _ = r.Write(block)
	}
	held := len(r.line)
	_, _ = r.Write([]byte("\n" + success()))
	if answer, _, err := r.outcome(); answer != "Fixed." || err != nil || held > maxLineBytes {
		t.Errorf("got %q, %v, and held %d bytes", answer, err, held)
	}
}

func TestLimitsInEvents(t *testing.T) {
	const (
		rejected = `{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 4102444800}}` + "\n"
		extra    = `{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 4102444800, "isUsingOverage": true}}` + "\n"
		warning  = `{"type": "rate_limit_event", "rate_limit_info": {"status": "allowed_warning", "resetsAt": 4102444800, "overageStatus": "rejected"}}` + "\n"
	)
	failed := func(status int, text string) string {
		return fmt.Sprintf(`{"type": "result", "subtype": "success", "is_error": true, "api_error_status": %d, "result": %q}`, status, text)
	}
	turnFailed := func(text string) string {
		return fmt.Sprintf(`{"type": "turn.failed", "error": {"message": %q}}`, text)
	}
	for name, c := range map[string]struct{ output, want string }{
		"claude subscription":    {rejected + failed(429, "You've hit your limit · resets 4am (UTC)"), "until 2100"},
		"claude without status":  {rejected + failed(0, "Some new words"), "until 2100"},
		"claude stopped":         {rejected, "until 2100"},
		"claude key":             {warning + failed(429, "Some new words"), "until 0001"},
		"claude in words":        {failed(0, "Claude AI usage limit reached|4102444800"), "until 2100"},
		"claude on extra usage":  {extra + failed(0, "Connection lost"), "none"},
		"claude going on":        {rejected + success(), "none"},
		"claude out of turns":    {rejected + `{"type": "result", "subtype": "error_max_turns", "is_error": true}`, "none"},
		"claude with a fault":    {rejected + failed(500, "API Error: 500"), "none"},
		"claude mentioning one":  {warning + failed(0, "The test of rate_limit_exceeded still gets 429"), "none"},
		"claude with no credit":  {failed(400, "Credit balance is too low"), "none"},
		"codex subscription":     {turnFailed("You’ve hit your usage limit. Try again at Mar 3rd, 2100 7:27 AM."), "until 2100"},
		"codex key":              {turnFailed("exceeded retry limit, last status: 429 Too Many Requests"), "until 0001"},
		"codex going on":         {`{"type": "error", "message": "unexpected status 429"}` + "\n" + turnFailed("unexpected status 500"), "none"},
		"codex quoting a banner": {`{"type": "item.completed", "item": {"type": "agent_message", "text": "You've hit your usage limit."}}`, "none"},
	} {
		r := newReport(Formats[strings.Fields(name)[0]], t.TempDir(), 1000)
		_, _ = r.Write([]byte(c.output + "\n"))
		got := "none"
		if r.limit != nil {
			got = r.limit.Ends.UTC().Format("until 2006")
		}
		if got != c.want {
			t.Errorf("%s: the limit is %s, want %s", name, got, c.want)
		}
	}
}

func TestLimitsInPlainText(t *testing.T) {
	const message = "You've hit your usage limit. Try again in 2 hours."
	for _, c := range []struct {
		stdout, stderr, description string
		want                        bool
	}{
		{stdout: message + "\r\n", want: true},
		{stderr: "user\nFix it\nERROR: " + message + "\ntokens used\n1,024", want: true},
		{stderr: "Error when talking to Gemini API TerminalQuotaError: none left\n at main\n 'Please retry in 2h0m0s.'\n}", want: true},
		{stdout: message + "\nFAIL"},
		{stderr: "ERROR: " + message + "\nERROR: the stream was closed"},
		{stderr: "ERROR: 429 Too Many Requests: rate limit exceeded"},
		{stdout: "## Task\n\n" + message, description: "Translate this:\n" + message},
	} {
		got := limitIn(c.stdout, c.stderr, event.Task{Description: c.description})
		if (got != nil) != c.want || got != nil && time.Until(got.Ends).Round(time.Hour) != 2*time.Hour {
			t.Errorf("%+v: got %#v", c, got)
		}
	}
}
