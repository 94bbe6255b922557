package tools

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

var writeFile = define(Tool{Needs: EditMarkdown, Recorded: true}, "write_file",
	"Creates a file and its folders, or replaces all that a file holds. Use edit_file to change a part.",
	func(_ context.Context, task *Task, arguments struct {
		Path    string `json:"path" jsonschema:"the file"`
		Content string `json:"content" jsonschema:"its whole text"`
	}) (string, error) {
		return task.change(arguments.Path, func(string) (string, error) { return arguments.Content, nil })
	})

type edit struct {
	Path string `json:"path" jsonschema:"the file"`
	Old  string `json:"old_text" jsonschema:"the exact text to replace, without line numbers; it must occur once"`
	New  string `json:"new_text" jsonschema:"what takes its place"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"true to replace every occurrence"`
}

var editFile = define(Tool{Needs: EditMarkdown, Recorded: true}, "edit_file",
	"Replaces a piece of text in a file.",
	func(_ context.Context, task *Task, arguments edit) (string, error) {
		return task.change(arguments.Path, func(local string) (string, error) {
			data, err := task.Workspace.read(local)
			if err != nil {
				return "", err
			}
			return arguments.apply(string(data))
		})
	})

func (e edit) apply(text string) (string, error) {
	// read_file shows line feeds alone, and the file keeps its own line ends.
	if crlf := strings.Count(text, "\r\n"); crlf > 0 && (crlf == strings.Count(text, "\n") || !strings.Contains(text, e.Old)) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		e.Old, e.New = toCRLF.Replace(e.Old), toCRLF.Replace(e.New)
	}
	switch count := strings.Count(text, e.Old); {
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is binary or UTF-16, which edit_file cannot change: replace it with write_file", e.Path)
	case e.Old == "":
		return "", mistakef("old_text is empty: give the text to replace, or use write_file")
	case count == 0:
		return "", mistakef("old_text is not in %s: read the file, and copy the text with its white space", e.Path)
	case count > 1 && !e.All:
		return "", mistakef("old_text is in %s %d times: add the lines around it, or set replace_all", e.Path, count)
	case len(text)+count*(len(e.New)-len(e.Old)) > maxFileBytes:
		return "", fmt.Errorf("%s would grow past %d MiB", e.Path, maxFileBytes>>20)
	}
	return strings.ReplaceAll(text, e.Old, e.New), nil
}

// change gives a file new content, if the task's mode may.
func (t *Task) change(name string, content func(local string) (string, error)) (string, error) {
	t.Workspace.editing.Lock()
	defer t.Workspace.editing.Unlock()
	local, err := t.Workspace.resolve(name)
	if err != nil {
		return "", err
	}
	shown := filepath.ToSlash(local)
	if extension := strings.ToLower(filepath.Ext(local)); !t.Mode.allows(EditAny) && extension != ".md" && extension != ".markdown" {
		return "", mistakef("changing %s is not allowed in %s mode, which %s", shown, t.Mode.Name, t.Mode.Limits)
	}
	// Git runs what its hooks and its configuration say, so writing there would be running commands.
	if slices.ContainsFunc(strings.Split(shown, "/"), func(part string) bool { return strings.EqualFold(strings.TrimRight(part, ". "), ".git") }) {
		return "", mistakef("changing %s is not allowed, as it belongs to Git", shown)
	}
	text, err := content(local)
	if err == nil {
		err = t.Workspace.write(local, []byte(text))
	}
	if err != nil {
		return "", err
	}
	if !slices.Contains(t.Changed, shown) {
		t.Changed = append(t.Changed, shown)
	}
	return fmt.Sprintf("Wrote %s: it has %d bytes.", shown, len(text)), nil
}
