package history

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var (
	frontMatter = pattern(`(?ms)\A\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)`)
	// bareHandle matches the @ of a name without quotes, which YAML forbids and Backlog.md allows.
	bareHandle = pattern(`(?m)(^\s*- +|^(?:assignee|reporter): *\[? *|, *)@`)
	checkbox   = pattern(`(?m)^(\s*[-*] )\[[ xX]\] (?:#\d+ )?`)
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
	if yaml.Unmarshal(parts[1], &fields) != nil {
		// The line feed makes the library count lines as the file does.
		if err := yaml.Unmarshal(bareHandle().ReplaceAll(append([]byte("\n"), parts[1]...), []byte("$1")), &fields); err != nil {
			return t, "", fmt.Errorf("%s: %w", path, err)
		}
	}
	if strings.TrimSpace(fields.ID) == "" || strings.TrimSpace(fields.Title) == "" {
		return t, "", fmt.Errorf("%s: a task needs an id and a title", path)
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
		place:    path, files: listOf(fields.Files), tags: listOf(fields.Labels), dates: []string{fields.Completed, fields.Updated, fields.Created},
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
