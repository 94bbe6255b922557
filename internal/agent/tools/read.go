package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const (
	maxFilesPerRead = 10
	maxLineBytes    = 2000
	maxListed       = 500
)

var lineRange = regexp.MustCompile(`^(.+):(\d{1,9})(-(\d{0,9}))?$`)

var readFile = define(Tool{Needs: Read, Recorded: true}, "read_file",
	"Reads up to 10 text files, and numbers their lines.",
	func(_ context.Context, task *Task, arguments struct {
		Paths texts `json:"paths" jsonschema:"the files, each as path or as path:first-last for some of its lines"`
	}) (string, error) {
		if n := len(arguments.Paths); n == 0 || n > maxFilesPerRead {
			return "", mistakef("give 1 to %d paths", maxFilesPerRead)
		}
		var shown []string
		var failures []error
		room := task.Room
		for i, name := range arguments.Paths {
			text, err := task.Workspace.show(name, room/(len(arguments.Paths)-i))
			if err != nil {
				failures, text = append(failures, err), "Error: "+err.Error()
			}
			shown, room = append(shown, text), room-len(text)
		}
		if len(failures) == len(shown) {
			return "", errors.Join(failures...)
		}
		return strings.Join(shown, "\n\n"), nil
	})

var listFiles = define(Tool{Needs: Read, Recorded: true}, "list_files",
	"Lists a folder.",
	func(_ context.Context, task *Task, arguments struct {
		Path      string `json:"path,omitempty" jsonschema:"the folder; the workspace by default"`
		Recursive bool   `json:"recursive,omitempty" jsonschema:"true to list the folders within too"`
	}) (string, error) {
		local, err := task.Workspace.resolve(arguments.Path)
		if err != nil {
			return "", err
		}
		return task.Workspace.List(local, arguments.Recursive, maxListed)
	})

// show returns the lines that a name asks for, as far as they fit in room bytes.
func (w *Workspace) show(name string, room int) (string, error) {
	name, first, last := splitRange(strings.TrimSpace(name))
	if first < 1 || last < first {
		return "", mistakef("the lines of %s are no range: they count from 1, as in %s:10-40", name, name)
	}
	local, err := w.resolve(name)
	if err != nil {
		return "", err
	}
	data, err := w.read(local)
	if err != nil {
		return "", err
	}
	file, err := textfile.Read(name, bytes.NewReader(data))
	if err != nil && !errors.Is(err, textfile.ErrNotUTF8) {
		return "", err
	}
	var lines strings.Builder
	number, reached := 0, 0
	room -= 2*len(name) + 100 // for the first and last lines
	for line := range bytes.Lines(file.Text) {
		if number++; number < first || number > last || number > max(reached+1, first) {
			continue
		}
		text := strings.TrimSuffix(string(line), "\n")
		if len(text) > maxLineBytes {
			text = clip.Head(text, maxLineBytes) + " [… the line goes on]"
		}
		if numbered := fmt.Sprintf("\n%d | %s", number, text); number == first || lines.Len()+len(numbered) <= room {
			lines.WriteString(numbered)
			reached = number
		}
	}
	if reached == 0 {
		return fmt.Sprintf("%s has %d lines.", name, number), nil
	}
	if last = min(last, number); reached < last {
		fmt.Fprintf(&lines, "\n(Read %s:%d-%d for the rest.)", name, reached+1, last)
	}
	return fmt.Sprintf("%s, lines %d-%d of %d:%s", name, first, reached, number, lines.String()), nil
}

// splitRange reads path, path:line, path:first- and path:first-last.
func splitRange(name string) (_ string, first, last int) {
	match := lineRange.FindStringSubmatch(name)
	if match == nil {
		return name, 1, math.MaxInt
	}
	first, _ = strconv.Atoi(match[2]) // nine digits at most
	last, _ = strconv.Atoi(match[4])
	switch match[3] {
	case "":
		last = first
	case "-":
		last = math.MaxInt
	}
	return match[1], first, last
}
