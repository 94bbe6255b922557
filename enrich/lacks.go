package enrich

import (
	"fmt"
	"strings"
)

// parts is a set of the parts of a context that are read from the index.
type parts uint8

const (
	pinnedPart parts = 1 << iota
	attemptsPart
	dependenciesPart
	segmentsPart
	hitsPart
)

// maxNamedTasks bounds the dependencies that one sentence of a prompt names.
const maxNamedTasks = 20

// partsDue returns the parts that the task and its options call for.
func (d *draft) partsDue() parts {
	due := pinnedPart
	if d.task.Attempt > 1 {
		due |= attemptsPart
	}
	if len(d.unreadResults) > 0 {
		due |= dependenciesPart
	}
	if d.options.enabled {
		due |= segmentsPart | hitsPart
	}
	if len(d.options.whyNot) > 0 {
		due |= hitsPart
	}
	return due
}

// missingNote tells the model which results it must do without, so that it does not assume that the work was done.
func (d *draft) missingNote() string {
	if len(d.missing) == 0 {
		return ""
	}
	return fmt.Sprintf(d.words.MissingF, d.quotedNames(d.missing))
}

// unreadNote tells the model what a degraded brief lacks, so that it does not take a gap for an absence.
func (d *draft) unreadNote() string {
	if !d.degraded {
		return ""
	}
	words := d.words.Unread
	var lacks []string
	add := func(lacking bool, phrase string) {
		if lacking {
			lacks = append(lacks, phrase)
		}
	}
	add(d.unread&pinnedPart != 0, words.Pinned)
	add(len(d.unreadResults) > 0, fmt.Sprintf(words.ResultsF, d.quotedNames(d.unreadResults)))
	add(d.unread&attemptsPart != 0, words.Attempts)
	add(d.unread&segmentsPart != 0, words.Restored)
	add(d.unread&hitsPart != 0 && len(d.hits) == 0, words.Related)
	add(d.unread&hitsPart != 0 && len(d.hits) > 0 || d.unread&hitsPart == 0 && d.partial, words.SomeRelated)
	add(len(d.failedScopes) > 0, fmt.Sprintf(words.ScopesF, d.quotedNames(d.failedScopes)))
	return fmt.Sprintf(words.NoteF, strings.Join(lacks, "; "))
}

func (d *draft) quotedNames(ids []string) string {
	var names []string
	for _, id := range ids[:min(len(ids), maxNamedTasks)] {
		names = append(names, fmt.Sprintf("%q", name(id)))
	}
	list := strings.Join(names, ", ")
	if more := len(ids) - len(names); more > 0 {
		list += " " + fmt.Sprintf(d.words.MoreF, more)
	}
	return list
}
