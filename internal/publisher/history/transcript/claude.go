package transcript

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/text/claudecode"
)

// subagentBytes is how much is read of a subagent's transcript, for the files that it edited.
const subagentBytes = 4 << 20

// claudeState follows the tree of a transcript's rows. A rewind leaves the dropped branch in the file.
type claudeState struct {
	// turnOf has the turn of each row, and of each parent that lies before the part that was read.
	turnOf map[string]*Turn
	// isTree says that some row has had a parent.
	isTree bool
	// hasFirst says that a prompt has been marked as the chat's first.
	hasFirst bool
	// isDetached says that a row since the last prompt had a parent that is not known.
	isDetached bool
}

func (r *reader) claudeRow(kind string, row gjson.Result) {
	fields := row.Map()
	id, parent := fields["uuid"].Str, fields["parentUuid"]
	if id != "" && parent.Exists() && !fields["isSidechain"].Bool() {
		if _, isRepeat := r.claude.turnOf[id]; isRepeat {
			return // a fork writes the rows that a compaction kept once more
		}
		r.continueFrom(parent.Str, fields)
		defer func() { r.claude.turnOf[id] = r.turn }()
	}
	switch attachment := fields["attachment"]; {
	case fields["subtype"].Str == "compact_boundary":
		r.compacted()
	case attachment.Get("type").Str == "queued_command" && isFromPerson(attachment.Get("origin")):
		r.steer(typedBlocks(attachment.Get("prompt").Array()))
	case (kind == "user" || kind == "assistant") && fields["message"].Get("content").Exists():
		r.claudeMessage(kind, fields)
	}
}

// continueFrom makes the turn of a row's parent the one under way.
func (r *reader) continueFrom(parent string, fields map[string]gjson.Result) {
	switch {
	case parent != "":
		r.claude.isTree = true
	case fields["subtype"].Str == "compact_boundary", fields["isCompactSummary"].Bool():
		return // it has no parent, but undoes nothing
	default:
		parent = "start of " + fields["sessionId"].Str
	}
	if turn, known := r.claude.turnOf[parent]; !known {
		r.claude.turnOf[parent] = r.turn
		r.claude.isDetached = r.turn != nil
	} else if r.claude.isTree {
		r.turn = turn
	}
}

func (r *reader) claudeMessage(kind string, fields map[string]gjson.Result) {
	r.Tool = Claude
	r.setTime(fields["timestamp"])
	r.setDir(fields["cwd"].Str)
	blocks := fields["message"].Get("content").Array()
	claudecode.ReadCalls(blocks, func(id, file string) { r.call(id, file) }, r.callEnded)
	if agent := fields["toolUseResult"].Get("agentId").Str; agent != "" && !r.nested {
		r.addSubagentEdits(agent)
	}
	switch {
	case fields["isCompactSummary"].Bool():
		r.compacted()
	case fields["isSidechain"].Bool():
	case fields["isApiErrorMessage"].Bool():
		r.stop()
	case kind == "user":
		r.claudeUser(blocks, fields)
	case fields["message"].Get("model").Str != "<synthetic>": // the tool's own words, such as of a usage limit
		r.claudeSays(blocks)
	}
}

func (r *reader) claudeUser(blocks []gjson.Result, fields map[string]gjson.Result) {
	r.claudeForms(blocks, fields["toolUseResult"])
	if text := typedBlocks(blocks); text != "" && !fields["isMeta"].Bool() && isFromPerson(fields["origin"]) {
		// After a rewind to the first prompt, the next one has the dropped branch as its parent. Only its position tells.
		if fields["turnPosition"].Get("turnIndex").Int() == 1 && !r.ids[TurnID(fields["promptId"].Str)] {
			if r.claude.hasFirst {
				r.turn = nil
			}
			r.claude.hasFirst = true
		}
		r.prompt(cmp.Or(fields["promptId"].Str, fields["uuid"].Str), text)
		r.turn.IsDetached = r.claude.isDetached
		r.claude.isDetached = false
		return
	}
	r.nudge()
	if slices.ContainsFunc(blocks, func(block gjson.Result) bool { return strings.HasPrefix(textOf(block), interruption) }) {
		r.stop()
	}
}

// isFromPerson reads a row's origin, which only newer versions give. A channel passes on what a person sent from elsewhere.
func isFromPerson(origin gjson.Result) bool {
	return slices.Contains([]string{"", "human", "channel"}, origin.Get("kind").Str)
}

// claudeForms records what the user answered to the model's questions, and gave as the reason for refusing a call or a plan.
func (r *reader) claudeForms(blocks []gjson.Result, outcome gjson.Result) {
	if outcome.Get("questions").Exists() {
		annotations := outcome.Get("annotations").Map()
		outcome.Get("answers").ForEach(func(question, answer gjson.Result) bool {
			r.steer(answered(question.Str, answer, annotations[question.Str].Get("notes")))
			return true
		})
	}
	for _, block := range blocks {
		if !block.Get("is_error").Bool() {
			continue
		}
		refusal := cmp.Or(block.Get("content").Str, block.Get("content.0.text").Str)
		if _, reason, found := strings.Cut(refusal, "the user said:\n"); found && strings.HasPrefix(refusal, "The user ") {
			r.steer(Typed(reason))
		}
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
			r.call("")
		}
	}
}

// addSubagentEdits looks for a subagent's transcript where newer and older versions keep it.
func (r *reader) addSubagentEdits(agent string) {
	name := filepath.Base("agent-" + agent + ".jsonl")
	for _, dir := range []string{filepath.Join(strings.TrimSuffix(r.file, ".jsonl"), "subagents"), filepath.Dir(r.file)} {
		subagent := newReader(filepath.Join(dir, name), subagentBytes)
		subagent.nested = true
		subagent.readFile(subagent.file)
		for _, turn := range subagent.Turns {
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
		if text := Typed(textOf(block)); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n\n")
}

func textOf(block gjson.Result) string { return cmp.Or(block.Str, block.Get("text").Str) }
