// Package transcript reads the chats that Claude Code and Codex keep on disk. Neither promises its format, so rows and
// fields that are not known are passed over.
package transcript

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/jsonlines"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Chat is one transcript.
type Chat struct {
	// Tool is empty if the file is no transcript.
	Tool Tool
	// Dir is the folder that the chat started in, if the transcript says so.
	Dir   string
	Turns []*Turn
	// Live holds what was said since the last compaction, without tool calls.
	Live []event.Message
	// Faults names the lines that could not be read.
	Faults []error
}

// Read reads a transcript of either tool. See [jsonlines.Read] for lastBytes.
func Read(file string, lastBytes int64) Chat {
	r := read(file, lastBytes, false)
	if r.isSubagent {
		r.Turns, r.Live = nil, nil // its prompts are a model's, and its parent's turn reports on its work
	}
	return r.Chat
}

// reader holds what both formats need while their rows go by.
type reader struct {
	Chat
	file string
	// now and dir are those of the latest row that gave them.
	now time.Time
	dir string
	// edits holds the files of each tool call that has no outcome yet.
	edits map[string][]string
	ids   map[string]bool
	// nextID is the id that Codex has given the turn that is starting.
	nextID string
	// isSubagent says that a model wrote the prompts, and nested that the file is read for its parent's sake.
	isSubagent, nested bool
}

func read(file string, lastBytes int64, nested bool) *reader {
	r := &reader{file: file, edits: map[string][]string{}, ids: map[string]bool{}, nested: nested}
	objects, faults := jsonlines.Read(file, lastBytes)
	r.Faults = faults
	for _, object := range objects {
		row := gjson.ParseBytes(object.Data)
		switch kind := row.Get("type").Str; kind {
		case "user", "assistant", "system", "attachment":
			r.claudeRow(kind, row)
		default:
			r.codexRow(kind, row)
		}
	}
	return r
}

func (r *reader) setTime(stamp gjson.Result) {
	if at, err := event.ParseTime("time", stamp.String()); err == nil && !at.IsZero() {
		r.now = at
	}
}

func (r *reader) setDir(dir string) {
	r.Dir, r.dir = cmp.Or(r.Dir, dir), cmp.Or(dir, r.dir)
}

// current returns the turn that is under way. Its start may lie before the part of the file that was read.
func (r *reader) current() *Turn {
	if len(r.Turns) == 0 {
		r.Turns = append(r.Turns, &Turn{Time: r.now})
	}
	return r.Turns[len(r.Turns)-1]
}

// prompt starts a turn. The id is the tool's, if it gave one.
func (r *reader) prompt(id, text string) {
	turn := &Turn{ID: TurnID(cmp.Or(id, fmt.Sprint(r.now.UnixMilli(), text))), Time: r.now, Prompt: text}
	if len(r.Turns) > 0 && r.current().ID == turn.ID && id != "" {
		r.steer(text)
		return
	}
	for r.ids[turn.ID] && id == "" {
		turn.ID = TurnID(turn.ID) // the first format of Codex has one time for a whole chat
	}
	if len(r.Turns) > 0 {
		turn.Follow(r.current())
	}
	r.Turns, r.ids[turn.ID] = append(r.Turns, turn), true
	r.Live = append(r.Live, event.Message{Role: "user", Content: text})
}

// steer adds what the user said while a turn was running.
func (r *reader) steer(text string) {
	if turn := r.current(); text != "" {
		turn.Prompt = clip.Middle(turn.Prompt+"\n\n"+text, maxPromptBytes)
		r.Live = append(r.Live, event.Message{Role: "user", Content: text})
	}
}

// say records a model's text. What it says after its last tool call is its answer.
func (r *reader) say(text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	r.Live = append(r.Live, event.Message{Role: "assistant", Content: text})
	turn := r.current()
	if turn.Finished {
		text = strings.TrimSpace(strings.TrimPrefix(turn.Answer, turn.earlier) + "\n\n" + text)
	}
	turn.End(text, r.now)
}

// nudge records a message that the tool sent in the user's name, such as that a background task has ended. The model's
// reply to it must not take the place of its answer to the user.
func (r *reader) nudge() {
	if len(r.Turns) > 0 && r.current().Finished {
		r.current().earlier = r.current().Answer
	}
}

// call records a tool call. Its files count as edited until its outcome says otherwise, as that may not be written yet.
func (r *reader) call(id string, files ...string) {
	turn := r.current()
	turn.Finished = false
	for _, file := range files {
		if file = r.relative(file); turn.addFile(file) {
			r.edits[id] = append(r.edits[id], file)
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
	r.Live = nil
	for _, turn := range slices.Backward(r.Turns) {
		if turn.Pruned {
			break
		}
		turn.Pruned = true
	}
}

var (
	windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	// toolsOwn matches the plans and notes that a tool keeps for itself.
	toolsOwn = regexp.MustCompile(`/\.claude/(plans|projects)/`)
)

// relative names a file from the root of its worktree, as git does. The transcript may come from another system.
func (r *reader) relative(file string) string {
	slashed := func(name string) string {
		if windowsPath.MatchString(name) || windowsPath.MatchString(r.dir) {
			return strings.ReplaceAll(name, `\`, "/")
		}
		return name
	}
	if file = slashed(strings.TrimSpace(file)); file == "" || toolsOwn.MatchString(file) {
		return ""
	}
	if !path.IsAbs(file) && !windowsPath.MatchString(file) {
		file = path.Join(slashed(r.dir), file)
	}
	roots := []string{slashed(r.Dir), slashed(r.dir)}
	if found := project.Find(r.dir); found.IsRepository() {
		roots = slices.Insert(roots, 0, filepath.ToSlash(found.Root))
	}
	for _, root := range roots {
		if rest, inside := strings.CutPrefix(file, strings.TrimSuffix(root, "/")+"/"); inside && root != "" {
			return rest
		}
	}
	return file
}

// TurnID names a turn's result by what the tool calls the turn.
func TurnID(name string) string { return fmt.Sprintf("turn-%.6x", sha256.Sum256([]byte(name))) }

// Tool is the program that a chat ran in.
type Tool string

// The tools.
const (
	Claude Tool = "claude"
	Codex  Tool = "codex"
)

// Home is the folder of the tool's settings and chats.
func (t Tool) Home() string {
	variable := map[Tool]string{Claude: "CLAUDE_CONFIG_DIR", Codex: "CODEX_HOME"}[t]
	user, _ := os.UserHomeDir() // without one, the tool has no folder either
	return cmp.Or(os.Getenv(variable), filepath.Join(user, "."+string(t)))
}

// ChatFolders lists where the tool keeps the transcripts of all projects.
func (t Tool) ChatFolders() []string {
	if t == Claude {
		return []string{filepath.Join(t.Home(), "projects")}
	}
	return []string{filepath.Join(t.Home(), "sessions"), filepath.Join(t.Home(), "archived_sessions")}
}
