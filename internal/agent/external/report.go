package external

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/agent/limit"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	// maxLineBytes bounds one event. A longer one, which can only be a tool's output, is passed over.
	maxLineBytes = 64 << 20
	// maxNoted bounds the edits, and the denied calls, that are kept of one run.
	maxNoted     = 10_000
	maxNameBytes = 1000
)

// Format is the JSON that a coding tool writes about its run.
type Format struct {
	// flags make the tool write it, and permission lets the tool edit.
	flags, permission string
	read              func(r *report, event gjson.Result)
}

// Formats holds the formats by the names that --result-from takes. Plain text has none.
var Formats = map[string]*Format{
	"text":   nil,
	"claude": {"-p --output-format stream-json --verbose", "--permission-mode acceptEdits, and --allowedTools for commands", readClaude},
	"codex":  {"exec --json", "--sandbox workspace-write", readCodex},
}

// report gathers what a tool's events say of its run, while they are written to it.
type report struct {
	format *Format
	// roots are the names by which the tool may know the workspace.
	roots []string
	line  []byte
	// other keeps the lines that are not events.
	other *clip.Buffer

	answer string
	// ended says that the event which ends a run has come. failure is the reason that the tool gave.
	ended   bool
	failure string
	// limit is set while the tool reports a usage limit.
	limit *limit.Error
	// value is an answer that follows a schema.
	value json.RawMessage
	edits []edit
	// denied lists the calls that the tool was not allowed to make.
	denied []denial
}

type edit struct{ callID, path string }

// denial names a call. Only an edit has a path.
type denial struct{ call, path string }

func newReport(format *Format, workspace string, maxBytes int) *report {
	resolved, _ := filepath.EvalSymlinks(workspace) // without it, fewer paths are made relative
	return &report{format: format, roots: []string{workspace, resolved}, other: clip.NewBuffer(maxBytes)}
}

// Write never fails, so that the tool is not blocked or broken.
func (r *report) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		r.line = append(r.line, piece[:min(len(piece), maxLineBytes-len(r.line))]...)
		if piece[len(piece)-1] == '\n' {
			r.endLine()
		}
	}
	return len(p), nil
}

func (r *report) endLine() {
	if len(r.line) < maxLineBytes && !r.readEvents(r.line) {
		_, _ = r.other.Write(r.line)
	}
	r.line = r.line[:0]
}

// readEvents reads an event or a list of them, and reports whether the data was either.
func (r *report) readEvents(data []byte) (found bool) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !gjson.ValidBytes(data) {
		return false
	}
	for _, event := range gjson.ParseBytes(data).Array() {
		if event.Get("type").Str != "" {
			r.format.read(r, event)
			found = true
		}
	}
	return found
}

func (r *report) end(failure string) {
	r.ended = true
	r.failure = failure
}

// noteLimit says whether the failure is a usage limit. An end that an earlier event gave is more exact than the failure's words.
func (r *report) noteLimit(isLimit bool) {
	earlier := r.limit
	r.limit = nil
	if isLimit {
		r.limit = &limit.Error{Message: keep(r.failure), Ends: limit.EndIn(r.failure, time.Now())}
	}
	if isLimit && earlier != nil && !earlier.Ends.IsZero() {
		r.limit.Ends = earlier.Ends
	}
}

func (r *report) callEnded(callID string, failed bool) {
	if failed {
		r.edits = slices.DeleteFunc(r.edits, func(e edit) bool { return e.callID == callID })
	}
}

func (r *report) noteEdit(callID, path string) {
	if path != "" && len(r.edits) < maxNoted {
		r.edits = append(r.edits, edit{keep(callID), r.relative(path)})
	}
}

func (r *report) noteDenial(call, path string) {
	if len(r.denied) < maxNoted {
		r.denied = append(r.denied, denial{keep(call), r.relative(path)})
	}
}

// relative names a file of the workspace as the session's code does. Any other keeps its path.
func (r *report) relative(path string) string {
	for _, root := range r.roots {
		if inside, err := filepath.Rel(root, path); err == nil && path != "" && filepath.IsLocal(inside) {
			path = inside
			break
		}
	}
	return keep(filepath.ToSlash(path))
}

// keep copies a name, which would otherwise hold its whole event in memory.
func keep(name string) string { return strings.Clone(clip.Head(name, maxNameBytes)) }

// outcome is called once the tool has ended. It returns the answer, the files changed, and why the run failed.
func (r *report) outcome() (answer string, files []string, err error) {
	r.endLine()
	other := r.other.String()
	if !r.ended && r.readEvents([]byte(other)) { // one indented document
		other = ""
	}
	for _, edit := range r.edits {
		files = append(files, edit.path)
	}
	slices.Sort(files)
	files = slices.Compact(files)

	switch denied := r.deniedCalls(); {
	case r.failure != "":
		return r.answer, files, errors.New(r.failure)
	case !r.ended:
		return cmp.Or(r.answer, other), files, fmt.Errorf("the output has no final event: the tool was stopped, or was not run with %s", r.format.flags)
	case r.wasBlocked(files):
		return r.answer, files, fmt.Errorf("the tool was not allowed to do its work (%s): run it with %s", denied, r.format.permission)
	case denied != "":
		return r.answer + "\n\nCalls that were not allowed: " + denied, files, nil
	}
	return r.answer, files, nil
}

// wasBlocked reports whether a denial left the work undone. Both tools call such a run a success.
func (r *report) wasBlocked(changed []string) bool {
	return slices.ContainsFunc(r.denied, func(d denial) bool {
		_, madeLater := slices.BinarySearch(changed, d.path)
		return len(changed) == 0 || filepath.IsLocal(d.path) && !madeLater
	})
}

func (r *report) deniedCalls() string {
	var calls []string
	for _, d := range r.denied {
		calls = append(calls, strings.Join(strings.Fields(d.call+" "+d.path), " "))
	}
	slices.Sort(calls)
	return clip.Middle(strings.Join(slices.Compact(calls), "; "), maxNameBytes)
}
