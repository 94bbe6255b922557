package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// backlogFolders hold a board's tasks. An archived task's id may be given out again, so the archive comes last.
var backlogFolders = []string{"tasks", "completed", "archive/tasks"}

type backlogConfig struct {
	Statuses []string `yaml:"statuses"`
	Folder   string   `yaml:"backlog_directory"`
}

func readBacklog(ctx context.Context, past *Past, path string) error {
	files, config, err := findBacklog(path)
	if err != nil {
		return err
	}
	// Backlog.md takes the last of a board's statuses to mean finished.
	finished := []string{"done"}
	if n := len(config.Statuses); n > 0 {
		finished = append(finished, keyword(config.Statuses[n-1]))
	}
	var tasks []task
	seen := map[string]bool{}
	for _, file := range files {
		t, status, err := readBacklogTask(file)
		switch id := strings.ToLower(t.TaskID); {
		case err != nil:
			past.Faults = append(past.Faults, err)
		case !slices.Contains(finished, status) && filepath.Base(filepath.Dir(file)) != "completed":
			past.leaveOut(t.TaskID, t.Subject, "not finished")
		case seen[id] && strings.Contains(filepath.ToSlash(file), "/archive/"):
			past.leaveOut(t.TaskID, t.Subject, "archived")
		case seen[id]:
			past.Faults = append(past.Faults, fmt.Errorf("%s: another task has the id %s too", file, t.TaskID))
		default:
			if closedAsUndone().MatchString(status) {
				t.Status = "not done"
			}
			tasks, seen[id] = append(tasks, t), true
		}
	}
	return past.addTasks(ctx, path, tasks)
}

// findBacklog takes a project, its board's folder, one of the folders in that, or a task's file.
func findBacklog(path string) (files []string, config backlogConfig, err error) {
	readConfig := func(names ...string) {
		for _, name := range names {
			file, failure := textfile.Open(name)
			if failure == nil {
				failure = yaml.Unmarshal(file.Text, &config)
			}
			if failure != nil && !errors.Is(failure, fs.ErrNotExist) {
				err = fmt.Errorf("%s: %w", name, failure)
			}
		}
	}
	if info, _ := os.Stat(path); info != nil && !info.IsDir() {
		return []string{path}, config, nil
	}
	readConfig(filepath.Join(path, "backlog.config.yml"))
	for _, name := range []string{cmp.Or(config.Folder, "backlog"), ".backlog", "."} {
		board := filepath.Join(path, name)
		for _, folder := range backlogFolders {
			files = append(files, markdownIn(filepath.Join(board, folder))...)
		}
		if len(files) > 0 {
			readConfig(filepath.Join(board, "config.yml"), filepath.Join(board, "config.yaml"))
			return files, config, err
		}
	}
	if absolute, _ := filepath.Abs(path); slices.Contains(backlogFolders, filepath.Base(absolute)) {
		readConfig(filepath.Join(path, "..", "config.yml"))
		return markdownIn(absolute), config, err
	}
	return nil, config, cmp.Or(err, fmt.Errorf("%s has no tasks in backlog/tasks: name a project that has a Backlog.md board, or the board's folder", path))
}

func markdownIn(dir string) (files []string) {
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch name := strings.ToLower(filepath.Base(path)); {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, fs.ErrPermission): // reading it names the fault
			files = append(files, path)
		case err == nil && !entry.IsDir() && filekind.IsMarkdown(name) && name != "readme.md" && name[0] != '.':
			files = append(files, path)
		}
		return nil
	})
	return files
}
