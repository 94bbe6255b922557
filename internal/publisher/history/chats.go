package history

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

// headBytes is how far into a transcript its folder is looked for.
const headBytes = 8 << 20

// IsProject reports whether a path means a repository's chats, as against the transcripts that are in it.
func IsProject(path string) bool {
	absolute, _ := filepath.Abs(path) // fails only if the working folder is gone
	return path == "." || project.At(absolute).IsRepository()
}

func chatReader(tool transcript.Tool) func(context.Context, *Past, string) error {
	return func(ctx context.Context, past *Past, path string) error {
		var files []string
		if IsProject(path) {
			files = chatsOf(past, project.Find(path), tool)
		}
		if len(files) == 0 {
			files = transcriptsIn(past, path)
		}
		found := false
		for _, file := range files {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			// A folder may hold other JSON Lines too, which are no fault.
			chat := transcript.Read(file, 0)
			if chat.Tool == tool || chat.Tool == "" {
				past.Faults = append(past.Faults, chat.Faults...)
			}
			if chat.Tool == tool {
				found = true
				past.addTurns(file, chat.Turns)
			}
		}
		if !found && len(past.Faults) == 0 {
			return fmt.Errorf("found no chats of %s for %s: name a repository that it has worked in, a transcript, or a folder of them such as %s",
				tool, path, tool.ChatFolders()[0])
		}
		return nil
	}
}

func (p *Past) addTurns(file string, turns []*transcript.Turn) {
	for i, turn := range turns {
		subject, _ := transcript.Split(turn.Prompt)
		switch result, worthy := turn.Result(); {
		case turn.ID == "":
		case !turn.Finished && (!worthy || i == len(turns)-1): // the last one may still be running
			p.leaveOut(turn.ID, subject, "not finished")
		case !worthy:
			p.leaveOut(turn.ID, subject, "says nothing")
		default:
			p.add(file, result, turn.Files, nil)
		}
	}
}

// chatsOf returns the transcripts of the chats that started in any worktree of a project.
func chatsOf(past *Past, wanted project.Project, tool transcript.Tool) (files []string) {
	for _, folder := range tool.ChatFolders() {
		for _, file := range transcriptsIn(past, folder) {
			if dir := startedIn(file); filepath.IsAbs(dir) && project.Find(dir).Home == wanted.Home {
				files = append(files, file)
			}
		}
	}
	return files
}

// startedIn returns the first folder that a transcript names. It spares reading the chats of every other project.
func startedIn(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	rows := bufio.NewScanner(io.LimitReader(file, headBytes))
	for rows.Buffer(nil, headBytes); rows.Scan(); {
		if dir := cmp.Or(gjson.GetBytes(rows.Bytes(), "cwd").Str, gjson.GetBytes(rows.Bytes(), "payload.cwd").Str); dir != "" {
			return dir
		}
	}
	return ""
}

// transcriptsIn returns a file itself, or the JSON Lines files under a folder.
func transcriptsIn(past *Past, root string) (files []string) {
	if info, err := os.Stat(root); err != nil {
		return nil
	} else if !info.IsDir() {
		return []string{root}
	}
	// With the separator, a link to a folder is followed.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			past.Faults = append(past.Faults, err)
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.EqualFold(filepath.Ext(path), ".jsonl"):
			files = append(files, path)
		}
		return nil
	})
	return files
}
