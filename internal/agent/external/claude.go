package external

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// claudeEvent has the fields that are read of Claude Code's json and stream-json output.
type claudeEvent struct {
	Type, Subtype string
	Cwd           string
	Message       struct{ Content []claudeBlock }
	// Parent is set in the events of a subagent.
	Parent string `json:"parent_tool_use_id"`

	Result     string
	Structured json.RawMessage `json:"structured_output"`
	IsError    bool            `json:"is_error"`
	Errors     []string
	StopReason string `json:"stop_reason"`
	Denials    []struct {
		Tool   string      `json:"tool_name"`
		CallID string      `json:"tool_use_id"`
		Input  claudeInput `json:"tool_input"`
	} `json:"permission_denials"`
}

type claudeBlock struct {
	Type, Text, ID, Name string
	Input                claudeInput
	CallID               string `json:"tool_use_id"`
	IsError              bool   `json:"is_error"`
}

type claudeInput struct {
	File     string `json:"file_path"`
	Notebook string `json:"notebook_path"`
	Command  string
}

// editedBy returns the file that a tool would change with this input, if any.
func (i claudeInput) editedBy(tool string) string {
	if slices.Contains([]string{"Write", "Edit", "MultiEdit", "NotebookEdit"}, tool) {
		return cmp.Or(i.File, i.Notebook)
	}
	return ""
}

func readClaude(r *report, data []byte) {
	var event claudeEvent
	_ = json.Unmarshal(data, &event) // a field of another shape stays empty, and the rest are read
	if event.Subtype == "init" && event.Cwd != "" {
		r.roots = append(r.roots[:2], event.Cwd) // the tool may run in a container
	}
	for _, block := range event.Message.Content {
		switch {
		case block.Type == "text" && event.Type == "assistant" && event.Parent == "":
			r.answer = block.Text
		case block.Type == "tool_use":
			r.noteEdit(block.ID, block.Input.editedBy(block.Name))
		case block.Type == "tool_result" && block.IsError:
			r.dropEdit(block.CallID)
		}
	}
	if event.Type == "result" {
		readClaudeResult(r, event)
	}
}

func readClaudeResult(r *report, event claudeEvent) {
	for _, denied := range event.Denials {
		r.dropEdit(denied.CallID)
		r.noteDenial(cmp.Or(denied.Tool, "a tool")+" "+denied.Input.Command, denied.Input.editedBy(denied.Tool))
	}
	if structured := string(event.Structured); structured != "null" {
		event.Result = cmp.Or(event.Result, structured)
	}
	r.ended, r.failure, r.answer = true, "", cmp.Or(event.Result, r.answer)
	// An error of the API has the subtype "success", and its message as the result.
	switch reasons := strings.Join(event.Errors, "\n"); {
	case strings.HasPrefix(event.Subtype, "error"):
		r.failure = strings.TrimSuffix(event.Subtype+": "+reasons, ": ")
	case event.IsError:
		r.failure, r.answer = cmp.Or(event.Result, reasons, "the tool reported an error"), ""
	case event.StopReason == "refusal":
		r.failure = "the model refused the task"
	}
}

func (r *report) dropEdit(callID string) {
	r.edits = slices.DeleteFunc(r.edits, func(e edit) bool { return e.callID == callID })
}
