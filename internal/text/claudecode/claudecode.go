// Package claudecode reads the tool calls in Claude Code's messages, which are the same in its output and its transcripts.
package claudecode

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// EditedFile returns the file that a tool would change with this input, or "".
func EditedFile(tool string, input gjson.Result) string {
	switch tool {
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		return cmp.Or(input.Get("file_path").Str, input.Get("notebook_path").Str)
	}
	return ""
}

// ReadCalls goes through a message's blocks. It reports each call that edits a file, and the outcome of every call.
func ReadCalls(blocks []gjson.Result, edits func(callID, file string), ended func(callID string, failed bool)) {
	for _, block := range blocks {
		switch block.Get("type").Str {
		case "tool_use":
			if file := EditedFile(block.Get("name").Str, block.Get("input")); file != "" {
				edits(block.Get("id").Str, file)
			}
		case "tool_result":
			ended(block.Get("tool_use_id").Str, block.Get("is_error").Bool())
		}
	}
}
