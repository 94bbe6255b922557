// Package transcript reads the chats that Claude Code and Codex keep on disk, with their secrets redacted. Neither tool
// promises its format, so rows and fields that are not known are passed over.
package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/jsonlines"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Chat is one transcript.
type Chat struct {
	// Tool is empty if the file is no transcript.
	Tool Tool
	// Dir is the folder that the chat started in, if the transcript says so.
	Dir string
	// Turns are in the order in which they began, with those that were undone.
	Turns []*Turn
	// Faults names the lines that could not be read.
	Faults []error
}

// Read reads a transcript of either tool. See [jsonlines.Read] for lastBytes.
func Read(file string, lastBytes int64) Chat {
	r := newReader(file, lastBytes)
	r.readFile(file)
	r.addRevertedTurns()
	if r.isSubagent {
		r.Turns = nil // its prompts are a model's, and its parent's turn reports on its work
	}
	return r.Chat
}

// reader holds what both formats need while their rows go by.
type reader struct {
	Chat
	file      string
	lastBytes int64
	// turn is the one under way, or nil before the first.
	turn *Turn
	// now and dir are those of the latest row that gave them.
	now time.Time
	dir string
	// edits holds the files of each tool call that has no outcome yet.
	edits map[string][]string
	ids   map[string]bool
	// isSubagent says that a model wrote the prompts, and nested that the file is read for its parent's sake.
	isSubagent, nested bool

	claude claudeState
	codex  codexState
}

func newReader(file string, lastBytes int64) *reader {
	return &reader{
		file: file, lastBytes: lastBytes, edits: map[string][]string{}, ids: map[string]bool{},
		claude: claudeState{turnOf: map[string]*Turn{}}, codex: codexState{questions: map[string]string{}},
	}
}

func (r *reader) readFile(file string) {
	objects, faults := jsonlines.Read(file, r.lastBytes)
	r.Faults = append(r.Faults, faults...)
	for _, object := range objects {
		row := gjson.ParseBytes(object.Data)
		switch kind := row.Get("type").Str; kind {
		case "user", "assistant", "system", "attachment", "progress":
			r.claudeRow(kind, row)
		default:
			r.codexRow(kind, row)
		}
	}
}

// setTime takes the zone of this machine for the writer's, as both tools write UTC.
func (r *reader) setTime(stamp gjson.Result) {
	at, err := event.ParseTime("time", stamp.String())
	if err != nil || at.IsZero() {
		return
	}
	if r.now = at; at.Location() == time.UTC {
		r.now = at.Local()
	}
}

func (r *reader) setDir(dir string) {
	r.Dir = cmp.Or(r.Dir, dir)
	r.dir = cmp.Or(dir, r.dir)
}

// current returns the turn that is under way. Its start may lie before the part of the file that was read.
func (r *reader) current() *Turn {
	if r.turn == nil {
		r.turn = &Turn{Time: r.now}
		r.Turns = append(r.Turns, r.turn)
	}
	return r.turn
}

// prompt starts a turn after the one under way. The id is the tool's, if it gave one.
func (r *reader) prompt(id, typed string) {
	turn := NewTurn(cmp.Or(id, fmt.Sprint(r.now.UnixMilli(), typed)), typed, r.now)
	if r.turn != nil && r.turn.ID == turn.ID && id != "" {
		r.steer(typed)
		return
	}
	for r.ids[turn.ID] && id == "" {
		turn.ID = TurnID(turn.ID) // the first format of Codex has one time for a whole chat
	}
	r.rewindTo(r.turn)
	if r.turn != nil {
		turn.Follow(r.turn)
	}
	turn.previous = r.turn
	turn.said = []event.Message{{Role: "user", Content: turn.Prompt}}
	r.turn = turn
	r.Turns = append(r.Turns, turn)
	r.ids[turn.ID] = true
}

// rewindTo undoes the turns that have followed one, or with nil the whole chat. No tool rewinds past a compaction.
func (r *reader) rewindTo(kept *Turn) {
	// Two terminals may go on with one chat. Each then seems to undo the other's turn, until that one goes on too.
	for turn := kept; turn != nil && turn.Undone; turn = turn.previous {
		turn.Undone = false
	}
	if len(r.Turns) == 0 || r.Turns[len(r.Turns)-1] == kept {
		return
	}
	descends := map[*Turn]bool{kept: true}
	for _, turn := range r.Turns {
		if descends[turn.previous] && !turn.Pruned {
			descends[turn] = true
			turn.Undone = true
		}
	}
}

// steer adds what the user said while a turn was running.
func (r *reader) steer(typed string) {
	if text := redact(typed); text != "" && r.turn != nil {
		r.turn.Prompt = clip.Middle(r.turn.Prompt+"\n\n"+text, maxPromptBytes)
		r.turn.said = append(r.turn.said, event.Message{Role: "user", Content: text})
	}
}

// say records a model's text. What it says after its last tool call is its answer.
func (r *reader) say(text string) {
	if text = redact(text); text == "" {
		return
	}
	turn := r.current()
	turn.said = append(turn.said, event.Message{Role: "assistant", Content: text})
	if turn.Finished {
		text = strings.TrimSpace(strings.TrimPrefix(turn.Answer, turn.earlier) + "\n\n" + text)
	}
	turn.end(text, r.now)
}

// nudge records a message that the tool sent in the user's name, such as that a background task has ended. The model's
// reply to it must not take the place of its answer to the user.
func (r *reader) nudge() {
	if r.turn != nil && r.turn.Finished {
		r.turn.earlier = r.turn.Answer
	}
}

// stop records that the turn under way has come to an end, with an answer or without.
func (r *reader) stop() {
	if r.turn != nil {
		r.turn.Stopped = true
	}
}

// call records a tool call. Its files count as edited until its outcome says otherwise, as that may not be written yet.
func (r *reader) call(id string, files ...string) {
	turn := r.current()
	turn.Finished, turn.Stopped = false, false
	turn.Time = r.now
	for _, file := range files {
		if name := r.relative(file); turn.addFile(name) {
			r.edits[id] = append(r.edits[id], name)
		}
	}
}

func (r *reader) callEnded(id string, failed bool) {
	if turn := r.current(); failed {
		turn.Files = slices.DeleteFunc(turn.Files, func(file string) bool { return slices.Contains(r.edits[id], file) })
	}
	delete(r.edits, id)
}

func (r *reader) compacted() {
	for _, turn := range r.Turns {
		turn.Pruned = true
	}
}
