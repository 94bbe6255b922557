package workspace

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// statusLine matches the line in which the usual templates for decisions say that one was superseded.
var statusLine = regexp.MustCompile(`(?im)^(?:[-*_> ]*status[*_: ]+|#+ *status\n+(?:.+\n+){0,2}?)[-*_> ]*(supers?[cs]eded\b.*)`)

// supersededBy matches such a status, and finds what it names.
var supersededBy = regexp.MustCompile(`(?i)^supers?[cs]eded[*_]*(?: by[*_: ]+(\[.*?[\])]\]?(?:\(.*?\))?|(?:adr|rfc)[ #]*\d+|\S*[^\s.,;*]).*|\W*)$`)

// successorsOf returns the names of the notes that a Markdown note says have taken its place, and whether it says that any has.
func successorsOf(file, text string) (names []string, isSuperseded bool) {
	fields, _, _ := frontMatterOf(text) // reading the note's other fields reports a fault
	for _, name := range splitAtCommas(slices.Concat(fields["supersededby"], fields["replacedby"])) {
		if !slices.Contains([]string{"none", "n/a", "-", "false"}, strings.ToLower(name)) {
			names = append(names, withoutLink(name))
		}
	}
	status := strings.Join(fields["status"], " ")
	if status == "" && filekind.IsDecision(file) {
		if line := statusLine.FindStringSubmatch(text); line != nil {
			status = line[1]
		}
	}
	match := supersededBy.FindStringSubmatch(strings.TrimSpace(status))
	if match != nil && match[1] != "" && len(names) == 0 {
		names = []string{strings.Trim(withoutLink(match[1]), "[]`")}
	}
	return names, match != nil || len(names) > 0
}

// markSuperseded says so in the title of a note that is, since a brief may quote any part of it.
func markSuperseded(file string, note *event.Knowledge) {
	if names, isSuperseded := successorsOf(file, note.Content); isSuperseded && note.Title == "" {
		note.Title = strings.TrimSuffix("Superseded by "+strings.Join(names, ", "), " by ") + ": " + path.Base(file)
	}
}

// findSuccessors notes which of the files that were found name their successors, and reports whether that has changed. Only
// the newer of two documents can say that it supersedes the other, and it may be synced first.
func (p *pass) findSuccessors(paths pathSet) (hasChanged bool) {
	before := maps.Clone(p.successors)
	maps.DeleteFunc(p.successors, func(file string, _ []event.Key) bool { return paths.covers(file) })
	for _, f := range p.files {
		if !filekind.IsMarkdown(f.path) {
			continue
		}
		note, _, _ := read(p.opened, f, p.keyOf(f.path)) // comparing it reports a fault
		names, _ := successorsOf(f.path, note.Content)
		for _, name := range names {
			p.successors[f.path] = append(p.successors[f.path], p.resolve(path.Dir(f.path), name))
		}
	}
	// A name that meant no file may mean one of the new ones.
	isOpen := func(key event.Key) bool { return key.Kind == "" }
	hasOpenNames := slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(p.successors))...), isOpen)
	hasNewNotes := slices.ContainsFunc(p.files, func(f file) bool { return filekind.IsMarkdown(f.path) && p.held[p.keyOf(f.path)] == "" })
	return !maps.EqualFunc(before, p.successors, slices.Equal) || hasOpenNames && hasNewNotes
}

// predecessorsOf returns the notes that name one as their successor.
func (p *pass) predecessorsOf(key event.Key) (keys []event.Key) {
	for file, successors := range p.successors {
		if older := p.keyOf(file); slices.Contains(successors, key) && older != key {
			keys = append(keys, older)
		}
	}
	slices.SortFunc(keys, func(a, b event.Key) int { return strings.Compare(a.ID, b.ID) })
	return keys
}
