package external

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/agent/limit"
)

// readCodex reads an event of codex exec --json.
func readCodex(r *report, event gjson.Result) {
	switch event.Get("type").Str {
	case "turn.started":
		r.ended = false
	case "item.completed":
		readCodexItem(r, event.Get("item"))
	case "error":
		r.failure = event.Get("message").Str
		r.noteLimit(limit.IsToolMessage(r.failure))
	case "turn.failed":
		r.end(cmp.Or(event.Get("error.message").Str, r.failure, "the tool reported an error"))
		r.noteLimit(limit.IsToolMessage(r.failure))
	case "turn.completed": // any error before it has passed, as a lost connection does
		r.end("")
		r.noteLimit(false)
	}
}

func readCodexItem(r *report, item gjson.Result) {
	switch kind, status := item.Get("type").Str, item.Get("status").Str; {
	case kind == "agent_message":
		r.answer = cmp.Or(item.Get("text").Str, r.answer)
	case kind == "command_execution" && status == "declined":
		r.noteDenial(item.Get("command").Str, "")
	case kind == "file_change":
		for _, path := range item.Get("changes.#.path").Array() {
			if status == "failed" || status == "declined" { // this is all that shows of a read-only sandbox
				r.noteDenial("a patch to", path.Str)
			} else {
				r.noteEdit(item.Get("id").Str, path.Str)
			}
		}
	}
}
