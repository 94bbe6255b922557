package history

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/publisher/history/jsonlines"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

// idleAfter is when a last turn without an end is no longer taken to be running.
const idleAfter = time.Hour

// IsProject reports whether a path means a repository's chats, as against the transcripts that are in it.
func IsProject(path string) bool {
	absolute, _ := filepath.Abs(path) // fails only if the working folder is gone
	return path == "." || project.At(absolute).IsRepository()
}

func chatReader(tool transcript.Tool) func(context.Context, *Past, string) error {
	return func(ctx context.Context, past *Past, path string) error {
		var files []string
		if IsProject(path) {
			files = past.chatsOf(ctx, project.Find(path), tool)
		}
		if len(files) == 0 {
			files = transcriptsIn(past, path)
		}
		found := false
		turns := map[string]*transcript.Turn{}
		var order []string
		for _, file := range files {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			// A folder may hold other JSON Lines too, which are no fault.
			chat := transcript.Read(file, 0)
			if chat.Tool == tool || chat.Tool == "" {
				past.Faults = append(past.Faults, chat.Faults...)
			}
			if chat.Tool != tool {
				continue
			}
			found = true
			for i, turn := range chat.Turns {
				turn.Stopped = turn.Stopped || i < len(chat.Turns)-1 || time.Since(turn.Time) > idleAfter
				if turns[turn.ID] == nil {
					order = append(order, turn.ID)
				}
				turns[turn.ID] = laterOf(turns[turn.ID], turn)
			}
			past.progress(len(order))
		}
		for _, id := range order {
			past.addTurn(turns[id])
		}
		if !found && len(past.Faults) == 0 {
			return fmt.Errorf("found no chats of %s for %s: name a repository that it has worked in, a transcript, or a folder of them such as %s%s",
				tool, path, tool.ChatFolders()[0], strings.Join(append([]string{""}, past.Notes...), "; "))
		}
		return nil
	}
}

// laterOf chooses between two versions of a turn, which a chat that was forked has in two files.
func laterOf(known, other *transcript.Turn) *transcript.Turn {
	if known == nil || other.Undone && !known.Undone || other.Undone == known.Undone && other.Time.After(known.Time) {
		return other
	}
	return known
}

func (p *Past) addTurn(turn *transcript.Turn) {
	turn.DropTopicIf(p.stored.isForgottenTurn)
	subject, _ := transcript.Split(turn.Prompt)
	switch reason := turn.WhyNoise(); {
	case turn.ID == "":
	case p.stored.isForgottenTurn(turn.Reference()):
		p.leaveOut(turn.ID, "", "forgotten")
	case reason != "":
		p.leaveOut(turn.ID, subject, reason)
		if turn.Undone || turn.IsTask {
			p.withdraw(turn.ID, time.Time{})
		}
	case !turn.Finished && !turn.Stopped:
		p.leaveOut(turn.ID, subject, "not finished")
	default:
		p.add(turn.ID, turn.Result(), turn.Files, nil)
	}
}

// chatsOf returns the transcripts of the chats that started in any worktree of a project.
func (p *Past) chatsOf(ctx context.Context, wanted project.Project, tool transcript.Tool) (files []string) {
	isWanted := map[transcript.Start]bool{}
	var orphans []string
	for _, folder := range tool.ChatFolders() {
		for _, file := range transcriptsIn(p, folder) {
			start := transcript.ReadStart(file)
			if _, known := isWanted[start]; !known {
				isWanted[start] = filepath.IsAbs(start.Dir) && project.Find(start.Dir).Home == wanted.Home || start.IsGone && wasIn(ctx, wanted, start)
			}
			if isWanted[start] {
				files = append(files, file)
			} else if start.IsGone {
				orphans = append(orphans, start.Dir)
			}
		}
	}
	if len(orphans) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("transcripts whose folders are gone may be of this repository, and were not read: %d, from %s",
			len(orphans), lists.Some(lists.Distinct(orphans))))
	}
	return files
}

// wasIn reports whether a folder that is gone was a worktree of a repository, or its place before a move.
func wasIn(ctx context.Context, repository project.Project, start transcript.Start) bool {
	git := func(args ...string) string {
		output, _ := project.Git(ctx, repository.Root, args...) // what git does not know is no evidence
		return output
	}
	name := filepath.Base(repository.Home)
	switch dir := filepath.ToSlash(start.Dir); {
	case !repository.IsRepository():
		return false
	case start.Remote != "" && project.Address(start.Remote) == project.Address(git("config", "remote.origin.url")),
		strings.Contains(git("worktree", "list", "--porcelain"), "worktree "+dir+"\n"):
		return true
	case isHash(start.Commit):
		return git("rev-list", "--ignore-missing", "--no-walk", start.Commit[:min(len(start.Commit), idLength)], "--") != ""
	case start.Remote != "":
		return false
	case strings.Contains(dir, "/.codex/worktrees/"):
		return strings.Contains(dir+"/", "/"+name+"/")
	default:
		// Older transcripts name only the branch, and another project may have one of the same name.
		isNear := filepath.Dir(start.Dir) == filepath.Dir(repository.Home) || strings.Contains(dir, name)
		return isNear && !slices.Contains(trunkNames, start.Branch) && git("branch", "--all", "--list", "--", start.Branch, "*/"+start.Branch) != ""
	}
}

var trunkNames = []string{"", "HEAD", "main", "master", "trunk", "dev", "develop"}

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
		case entry.Type().IsRegular() && jsonlines.HasName(path):
			files = append(files, path)
		}
		return nil
	})
	return files
}
