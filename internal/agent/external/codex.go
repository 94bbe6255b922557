package external

import (
	"cmp"
	"encoding/json"
)

// codexEvent has the fields that are read of the output of codex exec --json.
type codexEvent struct {
	Type, Message string
	Error         struct{ Message string }
	Item          codexItem
}

type codexItem struct {
	ID, Type, Text, Status, Command string
	Changes                         []struct{ Path string }
}

func readCodex(r *report, data []byte) {
	var event codexEvent
	_ = json.Unmarshal(data, &event) // a field of another shape stays empty, and the rest are read
	switch event.Type {
	case "turn.started":
		r.ended = false
	case "item.completed":
		readCodexItem(r, event.Item)
	case "error":
		r.failure = event.Message
	case "turn.failed":
		r.ended, r.failure = true, cmp.Or(event.Error.Message, r.failure, "the tool reported an error")
	case "turn.completed": // any error before it has passed, as a lost connection does
		r.ended, r.failure = true, ""
	}
}

func readCodexItem(r *report, item codexItem) {
	refused := item.Status == "failed" || item.Status == "declined"
	switch {
	case item.Type == "agent_message":
		r.answer = cmp.Or(item.Text, r.answer)
	case item.Type == "command_execution" && item.Status == "declined":
		r.noteDenial(item.Command, "")
	case item.Type == "file_change":
		for _, change := range item.Changes {
			if refused { // this is all that shows of a read-only sandbox
				r.noteDenial("a patch to", change.Path)
			} else {
				r.noteEdit(item.ID, change.Path)
			}
		}
	}
}
