package external

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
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
