package transcript

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Codex never shortens a transcript, which it calls a rollout. A fork or a revert starts a new one, which names its base
// and where in that it goes on. The rollouts of one thread are named …-THREAD.jsonl, and then …-THREAD_ROLLOUT.jsonl.

// maxRollouts bounds the other rollouts that are read for one.
const maxRollouts = 32

// readBase reads the rows that a rollout inherits.
func (r *reader) readBase(base gjson.Result) {
	found := r.findRollouts(base.Get("thread_id").Str + ".jsonl")
	if len(found) == 0 || r.codex.bases == maxRollouts {
		return
	}
	outer := r.codex.end
	r.codex.bases++
	r.codex.end = base.Get("end_ordinal_exclusive")
	r.readFile(found[0])
	r.codex.end = outer
}

// addRevertedTurns adds, as undone, the turns of the thread's earlier rollouts that this one has not inherited.
func (r *reader) addRevertedTurns() {
	name := filepath.Base(r.file)
	if r.codex.thread == "" || !strings.Contains(name, r.codex.thread+"_") {
		return
	}
	earlier := slices.DeleteFunc(r.findRollouts(r.codex.thread), func(file string) bool { return filepath.Base(file) >= name })
	var reverted []*Turn
	for _, file := range earlier[max(len(earlier)-maxRollouts, 0):] {
		other := newReader(file, r.lastBytes)
		other.codex.bases = maxRollouts // only its own turns
		other.readFile(file)
		for _, turn := range other.Turns {
			// Where only the ends of files are read, a turn may be missing for that reason alone.
			if turn.ID != "" && !r.ids[turn.ID] && (len(r.Turns) == 0 || r.Turns[0].ID != "" || turn.Time.After(r.Turns[0].Time)) {
				turn.Undone = true
				reverted = append(reverted, turn)
			}
		}
	}
	r.Turns = append(reverted, r.Turns...)
}

// findRollouts returns the rollouts around the one being read whose names hold a text.
func (r *reader) findRollouts(text string) (files []string) {
	if r.codex.rollouts == nil {
		r.codex.rollouts = rolloutsAround(r.file)
	}
	for _, file := range r.codex.rollouts {
		if strings.Contains(filepath.Base(file), text) {
			files = append(files, file)
		}
	}
	return files
}

// rolloutsAround lists those of the same home, or for a rollout that was copied out of it, those of the same folder.
func rolloutsAround(file string) (files []string) {
	home, patterns := filepath.Dir(file), []string{"rollout-*"}
	for dir := home; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if slices.Contains(codexFolders, filepath.Base(dir)) {
			home = filepath.Dir(dir)
			patterns = []string{"*sessions/rollout-*", "*sessions/*/*/*/rollout-*"}
			break
		}
	}
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(home), pattern) // fails only for a wrong pattern
		for _, name := range names {
			files = append(files, filepath.Join(home, name))
		}
	}
	return files
}
