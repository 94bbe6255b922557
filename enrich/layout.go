package enrich

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	paragraph     = "\n\n"
	paragraphCost = cost(len(paragraph))
	separatorCost = cost(len(wording.Separator))
)

// context lays out the parts, and returns the cost of all but the caller's own.
func (d *draft) context() (text string, added cost) {
	var discovered string
	if len(d.hits)+len(d.places.places) > 0 {
		discovered = d.discovered(slices.Concat(d.hits, []entry{d.places.entry}))
	}
	own := callerDocuments(d.task.Context)
	text = lists.JoinNonEmpty(wording.Separator,
		part(d.pinnedHeading(), d.pinned),
		discovered,
		part(d.words.Restored, d.segments),
		own,
		part(d.words.Dependencies, d.dependencies),
		part(d.words.Attempts, d.attempts),
	)
	return text, costOf(text) - costOf(own)
}

func (d *draft) prompt(context string) string {
	task := lists.JoinNonEmpty(paragraph, d.words.Task, d.task.Subject, d.task.Description, d.missingNote(), d.reopenedNote(), d.interruptedNote(), d.unreadNote())
	return lists.JoinNonEmpty(wording.Separator, d.words.Role+paragraph+d.instruction, context, task)
}

// discovered lays out the block of hits. Each costs its own block and a separator.
func (d *draft) discovered(hits []entry) string {
	blocks := []string{wording.Discovered + paragraph + d.words.Intro}
	for _, hit := range hits {
		if hit.block != "" { // a message may be shown in another's exchange
			blocks = append(blocks, hit.block)
		}
	}
	if len(d.keywords) > 0 {
		blocks = append(blocks, d.words.Keywords+`: "`+strings.Join(d.keywords, `", "`)+`"`)
	}
	return strings.Join(blocks, wording.Separator)
}

// part lays out entries under a heading. Each costs its own block and a paragraph break.
func part(heading string, entries []entry) string {
	if len(entries) == 0 {
		return ""
	}
	blocks := []string{heading}
	for _, e := range entries {
		blocks = append(blocks, e.block)
	}
	return strings.Join(blocks, paragraph)
}

// budgetUnder returns the budget that is left for the entries of a part.
func (d *draft) budgetUnder(heading string) cost { return d.budget - separatorCost - costOf(heading) }

func callerDocuments(documents []event.ContextDocument) string {
	var blocks []string
	for _, document := range documents {
		if document.Title != "" {
			blocks = append(blocks, "## "+oneLine(document.Title))
		}
		blocks = append(blocks, document.Content)
	}
	return lists.JoinNonEmpty(paragraph, blocks...)
}

// heading starts an entry. The title and the remark are already on one line.
func heading(kind, title, remark string) string {
	line := "### [" + cmp.Or(wording.Labels[kind], wording.Labels[event.KindKnowledge]) + "] " + title
	if remark != "" {
		line += " (" + remark + ")"
	}
	return line + "\n"
}

// resultTitle names a result by its task, and labels a failure.
func resultTitle(words *wording.Locale, id, subject string, failed bool, status string) string {
	title := fmt.Sprintf(words.ResultF, name(id))
	subject = label(subject)
	if subject != "" {
		title += ": " + subject
	}
	if failed {
		title += failureLabel(words, status)
	}
	return title
}

func failureLabel(words *wording.Locale, status string) string {
	status = label(status)
	if slices.Contains([]string{"", "fail", "failed", "failure"}, strings.ToLower(status)) {
		return " (" + words.Failed + ")"
	}
	return " (" + words.Failed + ": " + status + ")"
}

// notice is for the caller to show or match, so it is the same in every locale.
func notice(segments int) string {
	switch segments {
	case 0:
		return ""
	case 1:
		return "Remembering... (restoring 1 context segment)"
	default:
		return fmt.Sprintf("Remembering... (restoring %d context segments)", segments)
	}
}
