package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/jsonlines"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// bdPatience bounds one call of Beads' own command.
const bdPatience = 2 * time.Minute

var (
	beadsExports = []string{"issues.jsonl", "beads.jsonl", "export.jsonl", "backup/issues.jsonl"}
	// beadsDatabases are what the folder holds if the board lives in a database, here or on a server.
	beadsDatabases = []string{"dolt", "embeddeddolt", "dolt-server.port", "redirect"}

	// These read a setting in either of the layouts of config.yaml, and in a backup's config.jsonl.
	exportPath     = pattern(`(?m)^(?:export\.path|export:(?:\n[ \t]+.*)*?\n[ \t]+path): *["']?([^"'\s]+)`)
	exportsItself  = pattern(`(?m)^(?:export\.auto|export:(?:\n[ \t]+.*)*?\n[ \t]+auto): *["']?true`)
	customStatuses = pattern(`(?m)^(?:status\.custom|status:(?:\n[ \t]+.*)*?\n[ \t]+custom):(.*(?:\n[ \t]*- .*)*)|"status\.custom", *"value":(.*)`)
	doneStatus     = pattern(`(?i)([\w-]+):done\b`)
)

// beadsBoard is a board's issues, and where they came from.
type beadsBoard struct {
	source string
	lines  []textfile.Object
	faults []error
	// details has the labels, comments and dependencies that a backup keeps in files of their own, by kind and issue.
	details map[string]map[string][]gjson.Result
	// finished lists the statuses of finished work.
	finished []string
}

// openBeads takes a project, its .beads folder, or an export.
func (p *Past) openBeads(ctx context.Context, path string) (*beadsBoard, error) {
	if !isFolder(path) {
		board := readExport(path)
		board.addFinished(settingIn(customStatuses().FindAllStringSubmatch(beadsSettings(filepath.Dir(path)), -1)))
		return board, nil
	}
	dir := path
	if isFolder(filepath.Join(path, ".beads")) {
		dir = filepath.Join(path, ".beads")
	}
	settings := beadsSettings(dir)
	board, err := askBd(ctx, dir)
	if board == nil {
		if board = newestExport(dir, settings); board == nil {
			return nil, cmp.Or(err, fmt.Errorf("%s has no .beads/issues.jsonl: write the board to a file with bd export -o issues.jsonl, and name that", path))
		}
		if metadata, _ := textfile.Open(filepath.Join(dir, "metadata.json")); isBackup(board.source) ||
			(err != nil || strings.Contains(string(metadata.Text), "dolt")) && !exportsItself().MatchString(settings) {
			p.Notes = append(p.Notes, fmt.Sprintf("%s ends on %s, and Beads does not keep it current: for later issues, name a file from bd export -o FILE",
				board.source, board.lastChange().Format(time.DateOnly)))
		}
	}
	board.addFinished(settingIn(customStatuses().FindAllStringSubmatch(settings, -1)))
	return board, nil
}

func beadsSettings(dir string) (text string) {
	for _, name := range []string{"config.yaml", "config.jsonl", "backup/config.jsonl"} {
		file, _ := textfile.Open(filepath.Join(dir, name)) // each is optional
		text += string(file.Text) + "\n"
	}
	return text
}

func settingIn(matches [][]string) (value string) {
	for _, match := range matches {
		value += " " + strings.Join(match[1:], " ")
	}
	return value
}

func (b *beadsBoard) addFinished(customStatuses string) {
	for _, match := range doneStatus().FindAllStringSubmatch(customStatuses, -1) {
		b.finished = append(b.finished, keyword(match[1]))
	}
}

// askBd reads a board from its database, as the exports beside that may be leftovers. Without a database it returns nothing.
func askBd(ctx context.Context, dir string) (*beadsBoard, error) {
	if !hasAny(dir, beadsDatabases...) {
		return nil, nil
	}
	bd := func(args ...string) (textfile.File, error) {
		ctx, cancel := context.WithTimeout(ctx, bdPatience)
		defer cancel()
		absolute, _ := filepath.Abs(dir) // fails only if the working folder is gone
		command := exec.CommandContext(ctx, "bd", append([]string{"--readonly"}, args...)...)
		command.Dir = filepath.Dir(absolute)
		command.Env = append(command.Environ(), "BEADS_DIR="+absolute)
		command.WaitDelay = time.Second // a database server that it starts may keep its output open
		output, err := command.Output()
		if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return textfile.File{}, fmt.Errorf("the board in %s is a database, and bd export failed (%w): write it to a file, and name that", dir, err)
		}
		return textfile.File{Name: "bd export", Text: output}, nil
	}
	export, err := bd("export")
	if err != nil {
		return nil, err
	}
	board := newBeadsBoard(export.Name)
	if board.lines, err = export.Objects(); err != nil {
		return nil, err
	}
	statuses, _ := bd("config", "get", "status.custom") // most boards have none
	board.addFinished(string(statuses.Text))
	return board, nil
}

func newBeadsBoard(source string) *beadsBoard {
	return &beadsBoard{source: source, details: map[string]map[string][]gjson.Result{}, finished: []string{"closed", "done"}}
}

func newestExport(dir, settings string) (newest *beadsBoard) {
	for _, name := range append(strings.Fields(settingIn(exportPath().FindAllStringSubmatch(settings, 1))), beadsExports...) {
		if !filepath.IsLocal(name) || !hasAny(dir, name) {
			continue
		}
		if board := readExport(filepath.Join(dir, name)); newest == nil || board.lastChange().After(newest.lastChange()) {
			newest = board
		}
	}
	return newest
}

// readExport takes any layout, such as the array of bd list --json. Of a damaged file it takes the lines that are whole.
func readExport(path string) *beadsBoard {
	board := newBeadsBoard(path)
	file, err := textfile.Open(path)
	if err == nil {
		board.lines, err = file.Objects()
	}
	if err != nil {
		board.lines, board.faults = jsonlines.Read(path, 0)
	}
	for _, kind := range []string{"labels", "comments", "dependencies"} {
		if !isBackup(path) || !hasAny(filepath.Dir(path), kind+".jsonl") {
			continue
		}
		rows, faults := jsonlines.Read(filepath.Join(filepath.Dir(path), kind+".jsonl"), 0)
		board.faults = append(board.faults, faults...)
		board.details[kind] = map[string][]gjson.Result{}
		for _, row := range rows {
			detail := gjson.ParseBytes(row.Data)
			id := detail.Get("issue_id").String()
			board.details[kind][id] = append(board.details[kind][id], detail)
		}
	}
	return board
}

func isBackup(export string) bool {
	return filepath.Base(filepath.Dir(export)) == "backup" || hasAny(filepath.Dir(export), "backup_state.json")
}

func (b *beadsBoard) lastChange() (last time.Time) {
	for _, line := range b.lines {
		if changed := (beadsIssue{fields: line.Fields()}).changed(); changed.After(last) {
			last = changed
		}
	}
	return last
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func hasAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}
