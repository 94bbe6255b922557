package transcript

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/text/claudecode"
)

// subagentBytes is how much is read of a subagent's transcript, for the files that it edited.
const subagentBytes = 4 << 20

func (r *reader) claudeRow(kind string, row gjson.Result) {
	switch kind {
	case "system":
		if row.Get("subtype").Str == "compact_boundary" {
			r.compacted()
		}
		return
	case "attachment":
		if queued := row.Get("attachment"); queued.Get("type").Str == "queued_command" && len(r.Turns) > 0 {
			r.steer(typedBlocks(queued.Get("prompt").Array()))
		}
		return
	}
	fields := row.Map()
	content := fields["message"].Get("content")
	if !content.Exists() {
		return
	}
	r.Tool = Claude
	r.setTime(fields["timestamp"])
	r.setDir(fields["cwd"].Str)
	blocks := content.Array()
	claudecode.ReadCalls(blocks, func(id, file string) { r.call(id, file) }, r.callEnded)
	if agent := fields["toolUseResult"].Get("agentId").Str; agent != "" && !r.nested {
		r.addSubagentEdits(agent)
	}
	switch {
	case fields["isCompactSummary"].Bool():
		r.compacted()
	case fields["isSidechain"].Bool(), fields["isApiErrorMessage"].Bool():
	case kind == "user":
		if text := typedBlocks(blocks); text != "" && !fields["isMeta"].Bool() {
			r.prompt(cmp.Or(fields["promptId"].Str, fields["uuid"].Str), text)
		} else {
			r.nudge()
		}
	case fields["message"].Get("model").Str != "<synthetic>": // the tool's own words, such as of a usage limit
		r.claudeSays(blocks)
	}
}

// claudeSays records the text of a row. Text that comes before a tool call in the same row is no answer.
func (r *reader) claudeSays(blocks []gjson.Result) {
	for _, block := range blocks {
		switch {
		case block.Type == gjson.String:
			r.say(block.Str)
		case block.Get("type").Str == "text":
			r.say(block.Get("text").Str)
		case block.Get("type").Str == "tool_use":
			r.say(block.Get("input.plan").Str)
			r.current().Finished = false
		}
	}
}

// addSubagentEdits looks for a subagent's transcript where newer and older versions keep it.
func (r *reader) addSubagentEdits(agent string) {
	name := filepath.Base("agent-" + agent + ".jsonl")
	for _, dir := range []string{filepath.Join(strings.TrimSuffix(r.file, ".jsonl"), "subagents"), filepath.Dir(r.file)} {
		for _, turn := range read(filepath.Join(dir, name), subagentBytes, true).Turns {
			for _, file := range turn.Files {
				r.current().addFile(file)
			}
		}
	}
}

// typedBlocks returns what the user wrote of a message. A content that is only a text counts as one block.
func typedBlocks(blocks []gjson.Result) string {
	var texts []string
	for _, block := range blocks {
		if text := Typed(cmp.Or(block.Str, block.Get("text").Str)); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n\n")
}
