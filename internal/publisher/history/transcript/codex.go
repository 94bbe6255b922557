package transcript

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// patchedFile finds the paths in a patch, also where it is quoted in a script.
var patchedFile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?:^|\\n)\*\*\* (?:Add File|Update File|Delete File|Move to): (.+?)(?:\\n(?:[-+@ ]|\*\*\*)|$)`)
})

var failedPatch = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(apply_patch verification failed|patch rejected|Exit code: [1-9])|"exit_code": ?[1-9]`)
})

type codexState struct {
	thread string
	// nextID is the id of the turn that is starting.
	nextID string
	// questions has those of the latest form, by their ids, and form is the id of its call.
	questions map[string]string
	form      string

	// While a base is read, end is the ordinal at which the inherited rows end. Bases counts those that were read.
	end      gjson.Result
	bases    int
	rollouts []string
}

func (r *reader) codexRow(kind string, row gjson.Result) {
	if r.codex.end.Exists() && kind != "session_meta" && row.Get("ordinal").Int() >= r.codex.end.Int() {
		return
	}
	payload := row.Get("payload")
	if !payload.Exists() {
		payload = row // the first releases wrote items without a wrapper
	}
	switch kind {
	case "", "session_meta":
		r.setTime(row.Get("timestamp"))
		r.setDir(payload.Get("cwd").Str)
		if kind != "" {
			r.codexStart(payload)
		}
	case "turn_context":
		r.setDir(payload.Get("cwd").Str)
		r.codex.nextID = cmp.Or(payload.Get("turn_id").Str, r.codex.nextID)
	case "compacted":
		r.compacted()
	case "event_msg":
		r.codexEvent(payload)
	case "response_item", "message", "function_call", "function_call_output":
		if !row.Get("metadata.compaction_output").Bool() {
			r.setTime(row.Get("timestamp"))
			r.codexItem(payload)
		}
	}
}

func (r *reader) codexStart(meta gjson.Result) {
	r.Tool = Codex
	r.isSubagent = r.isSubagent || meta.Get("source.subagent").Exists()
	r.codex.thread = cmp.Or(r.codex.thread, meta.Get("id").Str)
	if base := meta.Get("history_base"); base.Get("thread_id").Str != "" && !r.isSubagent {
		r.readBase(base)
		r.setDir(meta.Get("cwd").Str)
	}
}

// codexEvent reads what Codex told its interface. Messages are there too, but only in some versions.
func (r *reader) codexEvent(payload gjson.Result) {
	switch payload.Get("type").Str {
	case "task_started":
		r.codex.nextID = payload.Get("turn_id").Str
	case "task_complete", "turn_aborted":
		r.codex.nextID = ""
		r.stop()
	case "thread_rolled_back":
		for left := payload.Get("num_turns").Int(); left > 0 && r.turn != nil; left-- {
			r.turn.Undone = true
			r.turn = r.turn.previous
		}
	case "item_completed":
		if item := payload.Get("item"); item.Get("type").Str == "FileChange" && item.Get("status").Str == "completed" {
			for _, file := range item.Get("changes.@keys").Array() {
				r.call("", file.Str)
			}
		}
	}
}

func (r *reader) codexItem(item gjson.Result) {
	switch kind := item.Get("type").Str; {
	case kind == "message":
		r.codexMessage(item)
	case item.Get("name").Str == "request_user_input" && kind == "function_call":
		r.call("")
		r.codex.form = item.Get("call_id").Str
		for _, question := range gjson.Get(item.Get("arguments").Str, "questions").Array() {
			r.codex.questions[question.Get("id").Str] = question.Get("question").Str
		}
	case kind == "function_call_output" && r.codex.form != "" && item.Get("call_id").Str == r.codex.form:
		gjson.Get(item.Get("output").Str, "answers").ForEach(func(id, answer gjson.Result) bool {
			r.steer(answered(r.codex.questions[id.Str], answer.Get("answers")))
			return true
		})
	case strings.HasSuffix(kind, "_call_output"):
		if id := item.Get("call_id").Str; len(r.edits[id]) > 0 {
			r.callEnded(id, failedPatch().MatchString(item.Get("output").String()))
		}
	case strings.HasSuffix(kind, "_call"):
		// A patch is the input of its own tool, or stands in a shell command.
		arguments := gjson.Parse(item.Get("arguments").Str)
		texts := []gjson.Result{item.Get("input"), item.Get("action.command"), arguments.Get("input"), arguments.Get("command"), arguments.Get("cmd")}
		r.call(item.Get("call_id").Str, patchedFiles(texts)...)
	}
}

func patchedFiles(texts []gjson.Result) (files []string) {
	for _, words := range texts {
		for _, text := range words.Array() {
			if !strings.Contains(text.Str, "*** Begin Patch") {
				continue
			}
			for _, match := range patchedFile().FindAllStringSubmatch(text.Str, -1) {
				files = append(files, match[1])
			}
		}
	}
	return files
}

func (r *reader) codexMessage(item gjson.Result) {
	content := item.Get("content")
	switch item.Get("role").Str {
	case "user":
		r.Tool = Codex
		if _, rest, found := strings.Cut(content.Get("0.text").Str, "<cwd>"); found && r.Dir == "" {
			dir, _, _ := strings.Cut(rest, "</cwd>")
			r.setDir(dir)
		}
		// Newer versions say where each part of a message came from.
		kinds := item.Get("internal_chat_message_metadata_passthrough.content_item_kinds").Raw
		if text := typedBlocks(content.Array()); text != "" && (kinds == "" || strings.Contains(kinds, `"user.`) || strings.Contains(kinds, `"unknown"`)) {
			r.prompt(r.codex.nextID, text)
		} else {
			r.nudge()
		}
	case "assistant":
		phase := item.Get("phase").Str
		if phase == "final_answer" {
			r.current().Finished = false
		}
		for _, block := range content.Array() {
			r.say(textOf(block))
		}
		if phase == "commentary" {
			r.current().Finished = false
		}
	}
}
