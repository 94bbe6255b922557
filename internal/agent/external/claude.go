package external

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/agent/limit"
	"github.com/taskbrief/taskbrief/internal/text/claudecode"
)

// readClaude reads an event of Claude Code's json or stream-json output.
func readClaude(r *report, event gjson.Result) {
	if cwd := event.Get("cwd").Str; cwd != "" && event.Get("subtype").Str == "init" {
		r.roots = append(r.roots[:2], cwd) // the tool may run in a container
	}
	claudecode.ReadCalls(event.Get("message.content").Array(), r.noteEdit, r.callEnded)
	isSubagent := event.Get("parent_tool_use_id").Str != ""
	switch kind := event.Get("type").Str; {
	case kind == "assistant" && !isSubagent:
		for _, text := range event.Get(`message.content.#(type=="text")#.text`).Array() {
			r.answer = text.Str
		}
	case kind == "rate_limit_event":
		readClaudeLimit(r, event.Get("rate_limit_info"))
	case kind == "result":
		readClaudeResult(r, event)
	}
}

// readClaudeLimit reads how a subscription stands. A run goes on after a warning, and on paid extra usage.
func readClaudeLimit(r *report, info gjson.Result) {
	r.limit = nil
	if info.Get("status").Str != "rejected" || info.Get("isUsingOverage").Bool() {
		return
	}
	r.limit = &limit.Error{Message: "the tool reported a usage limit"}
	if seconds := info.Get("resetsAt").Int(); seconds > 0 {
		r.limit.Ends = time.Unix(seconds, 0)
	}
}

func readClaudeResult(r *report, event gjson.Result) {
	for _, denied := range event.Get("permission_denials").Array() {
		tool, input := denied.Get("tool_name").Str, denied.Get("tool_input")
		r.callEnded(denied.Get("tool_use_id").Str, true)
		r.noteDenial(cmp.Or(tool, "a tool")+" "+input.Get("command").Str, claudecode.EditedFile(tool, input))
	}
	result := event.Get("result").Str
	if structured := event.Get("structured_output"); structured.Type != gjson.Null {
		result = cmp.Or(result, structured.Raw)
		r.value = json.RawMessage(structured.Raw)
	}
	var reasons []string
	for _, reason := range event.Get("errors").Array() {
		reasons = append(reasons, reason.Str)
	}
	r.end("")
	r.answer = cmp.Or(result, r.answer)
	isLimit := false
	switch subtype := event.Get("subtype").Str; {
	case strings.HasPrefix(subtype, "error"):
		r.failure = strings.TrimSuffix(subtype+": "+strings.Join(reasons, "\n"), ": ")
		isLimit = subtype == "error_during_execution" && (r.limit != nil || slices.ContainsFunc(reasons, limit.IsToolMessage))
	case event.Get("is_error").Bool(): // an error of the API has the subtype "success", and its message as the result
		r.failure = cmp.Or(result, strings.Join(reasons, "\n"), "the tool reported an error")
		r.answer = ""
		status := int(event.Get("api_error_status").Int()) // older versions give none
		isLimit = status == 0 && r.limit != nil || limit.IsRefusal(status, r.failure) || limit.IsToolMessage(r.failure)
	case event.Get("stop_reason").Str == "refusal":
		r.failure = "the model refused the task"
	}
	r.noteLimit(isLimit)
}
