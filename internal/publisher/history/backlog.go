package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/internal/text/yamltext"
	"github.com/taskbrief/taskbrief/pipeline/event"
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
	var tasks, reopened []task
	seen := map[string]bool{}
	for _, file := range files {
		t, status, err := readBacklogTask(file)
		switch id := strings.ToLower(t.TaskID); {
		case err != nil:
			past.Faults = append(past.Faults, err)
		case !slices.Contains(finished, status) && filepath.Base(filepath.Dir(file)) != "completed":
			past.leaveOut(t.TaskID, t.Subject, "not finished")
			if !seen[id] && !isArchived(file) {
				reopened = append(reopened, t)
			}
		case seen[id] && isArchived(file):
			past.leaveOut(t.TaskID, t.Subject, "archived")
		case seen[id]:
			past.Faults = append(past.Faults, fmt.Errorf("%s: another task has the id %s too", file, t.TaskID))
		default:
			t.Status = statusOf(status)
			tasks = append(tasks, t)
			seen[id] = true
		}
	}
	for _, t := range reopened {
		if changed, _ := event.ParseTime("time", cmp.Or(t.dates[1:]...)); !seen[strings.ToLower(t.TaskID)] {
			past.withdraw(t.TaskID, changed)
		}
	}
	return past.addTasks(ctx, path, tasks)
}

func isArchived(file string) bool { return strings.Contains(filepath.ToSlash(file), "/archive/") }

// findBacklog takes a project, its board's folder, one of the folders in that, or a task's file.
func findBacklog(path string) (files []string, config backlogConfig, err error) {
	readConfig := func(names ...string) {
		for _, name := range names {
			file, failure := textfile.Open(name)
			if failure == nil {
				_, failure = yamltext.Fields(bytes.Join(usedSetting().FindAll(file.Text, -1), []byte("\n")), &config)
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

var (
	frontMatter = pattern(`(?ms)\A\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)`)
	// bareHandle matches the @ of a name without quotes, which YAML forbids and Backlog.md allows.
	bareHandle = pattern(`(?m)(^\s*- +|^(?:assignee|reporter): *\[? *|, *)@`)
	// usedSetting matches the settings that matter here. Backlog.md writes others in ways that are no valid YAML.
	usedSetting = pattern(`(?m)^(?:statuses|backlog_directory) *:.*(?:\n(?:[ \t\]-].*)?$)*`)
	// plainTitle matches a title without quotes that YAML would take for something else.
	plainTitle = pattern(`(?m)^title: +([^'"|>\s\[{].*: .*?|[@\x60*%].*?) *$`)
	// dayFirst matches the dates of the first releases.
	dayFirst = pattern(`^\s*(\d\d)[-/.](\d\d)[-/.](\d\d)\s*$`)
	checkbox = pattern(`(?m)^(\s*[-*] )\[[ xX]\] (?:#\d+ )?`)
	// commentHead matches the lines around a comment's text.
	commentHead = pattern(`(?m)^(?:author: .*|created: .*|---)$`)
)

// backlogSections gives the name under which each heading's text is kept. Other headings are part of that text.
var backlogSections = map[string]string{
	"description": "description", "acceptance criteria": "criteria", "definition of done": "checklist", "implementation plan": "plan",
	"implementation notes": "notes", "implementation summary": "notes", "notes": "notes", "final summary": "summary", "comments": "comments",
}

type backlogFields struct {
	ID        string `yaml:"id"`
	Title     string `yaml:"title"`
	Status    string `yaml:"status"`
	Completed string `yaml:"completed_date"`
	Updated   string `yaml:"updated_date"`
	Created   string `yaml:"created_date"`
	Labels    any    `yaml:"labels"`
	Files     any    `yaml:"modified_files"`
}

// readBacklogTask returns a task, and its status in lower case.
func readBacklogTask(path string) (t task, status string, err error) {
	file, err := textfile.Open(path)
	if err != nil {
		return t, "", err
	}
	parts := frontMatter().FindSubmatch(file.Text)
	if parts == nil {
		return t, "", fmt.Errorf("%s: a task starts with its fields, between two lines of ---", path)
	}
	var fields backlogFields
	cuts, err := yamltext.Fields(parts[1], &fields)
	if err != nil {
		// The line feed makes the library count lines as the file does.
		mended := plainTitle().ReplaceAll(append([]byte("\n"), parts[1]...), []byte("title: |-\n  $1"))
		cuts, err = yamltext.Fields(bareHandle().ReplaceAll(mended, []byte("$1")), &fields)
	}
	if err != nil {
		return t, "", fmt.Errorf("%s: %w", path, err)
	}
	for _, cut := range cuts {
		if cut.Key == "title" {
			fields.Title = strings.TrimSpace(fields.Title + " " + cut.Rest)
		}
	}
	if strings.TrimSpace(fields.ID) == "" || strings.TrimSpace(fields.Title) == "" {
		return t, "", fmt.Errorf("%s: a task needs an id and a title", path)
	}
	dates := []string{fields.Completed, fields.Updated, fields.Created}
	for i := range dates {
		dates[i] = dayFirst().ReplaceAllString(dates[i], "20$3-$2-$1")
	}
	sections := splitSections(string(parts[2]))
	outcome := paragraphs(sections["summary"], sections["notes"], withoutMarkup(commentHead().ReplaceAllString(sections["comments"], "")))
	return task{
		Result: event.Result{
			TaskID: strings.TrimSpace(fields.ID), Subject: fields.Title, Output: cmp.Or(outcome, labelled("Plan", sections["plan"])),
			Description: paragraphs(sections["description"], labelled("Acceptance criteria", checkbox().ReplaceAllString(sections["criteria"], "$1"))),
		},
		// Every board had the prefix task before it could choose its own.
		formerID: "task-" + fields.ID[strings.LastIndexByte(fields.ID, '-')+1:],
		place:    path, files: listOf(fields.Files), tags: listOf(fields.Labels), dates: dates,
	}, keyword(fields.Status), nil
}

// splitSections cuts a task's text at the headings that Backlog.md knows, except in code and between its own markers.
func splitSections(text string) map[string]string {
	lines := map[string][]string{}
	current, inCode, inMarkers := "description", false, false
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		heading, isHeading := strings.CutPrefix(strings.ToLower(trimmed), "## ")
		heading, _, _ = strings.Cut(heading, "(") // as in "Implementation Plan (Optional)"
		switch name := backlogSections[strings.Trim(heading, " :")]; {
		case strings.HasPrefix(trimmed, "<!-- SECTION:"):
			inMarkers, inCode = strings.HasSuffix(trimmed, "BEGIN -->"), false
		case isHeading && name != "" && !inCode && !inMarkers:
			current = name
		default:
			inCode = inCode != strings.HasPrefix(trimmed, "```")
			lines[current] = append(lines[current], strings.TrimRight(line, " \t\n"))
		}
	}
	sections := map[string]string{}
	for name := range lines {
		sections[name] = withoutMarkup(strings.Join(lines[name], "\n"))
	}
	return sections
}

// listOf reads a YAML list, or a text with commas.
func listOf(value any) (items []string) {
	switch value := value.(type) {
	case string:
		return strings.Split(value, ",")
	case []any:
		for _, item := range value {
			if item != nil {
				items = append(items, fmt.Sprint(item))
			}
		}
	}
	return items
}
