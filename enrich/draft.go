package enrich

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxDependencies  = 1000
	maxRecent        = 1000
	searchedEndBytes = 32 << 10
)

// draft is a brief in the making.
type draft struct {
	notes
	enricher *Enricher
	task     *event.Task
	words    *wording.Locale
	options  options
	// blocked lists the dependencies whose failure ended its wait, and upstream the tasks whose results are favoured.
	blocked, upstream []string
	// reopened lists the dependencies whose results are of an earlier attempt.
	reopened []string
	// interrupted is a run of the task whose lease ended. relation is nil if no other task is running, or depends on it.
	interrupted session.Claim
	relation    func(id string) session.Relation
	instruction string
	scopes      []string
	// query holds the task's text, scrubbed: a search may hand it to an embedding service.
	query    search.Query
	keywords []string

	// budget is what is left of the task's token_budget.
	budget                                         cost
	pinned, attempts, dependencies, segments, hits []entry
	places                                         placeList
	pinnedFrom                                     map[origin]bool
	dropped                                        []event.Dropped
	inputs                                         map[string]json.RawMessage

	// step names what is being done, and unread holds the parts that the task is due and that have yet to be read.
	step   string
	unread parts
	// Each dependency starts in unreadResults. It moves to finished if it has a result, shown or not, or else to missing.
	unreadResults, finished, missing []string
	omitted                          []string

	// passedOver holds why the parts before the hits left documents out, if the task asks.
	passedOver map[origin]string
}

// entry is one stored document as the context shows it.
type entry struct {
	block   string
	section event.Section
	hit     event.Hit
	// spent is what a hit takes of the budget.
	spent cost
}

func (e *Enricher) newDraft(task *event.Task) *draft {
	d := &draft{enricher: e, task: task, words: e.words, step: "opening the session"}
	d.adopt(task.Warnings)
	d.options = e.defaults.with(task.AutoSearch, &d.notes)
	d.budget = cost(d.options.tokenBudget) * perToken
	d.scopes = usableScopes(task.SessionID, task.Scopes, &d.notes)
	d.unreadResults = atMost(lists.Distinct(task.DependsOn), maxDependencies, "depends_on", &d.notes)
	d.unread = d.partsDue()

	role := cmp.Or(normalName(task.Role), "worker")
	d.instruction = e.words.Roles[role]
	if d.instruction == "" {
		d.warn(codeUnknownRole, "role %q is not known: use worker, context_fill, code, architect, ask, debug or orchestrator", task.Role)
		d.instruction = e.words.Roles["worker"]
	}

	d.query = search.Query{Subject: searchable(task.Subject), Body: searchable(task.Description), AsOf: cmp.Or(task.AsOf, time.Now())}
	if len(task.Recent) > maxRecent {
		d.warn(codeLimit, "recent has %d entries: only the last %d are used", len(task.Recent), maxRecent)
	}
	for _, turn := range task.Recent[max(0, len(task.Recent)-maxRecent):] {
		d.query.Recent = append(d.query.Recent, searchable(turn))
	}
	d.keywords = keywords(d.query.Subject, d.query.Body)
	return d
}

// searchable scrubs a text that is about to become a query. The mask goes too, or every task with a secret would
// find every document that had one. Of a very long text it keeps both ends, which is all that a search reads.
func searchable(text string) string {
	if len(text) > 2*searchedEndBytes {
		text = head(text, searchedEndBytes) + "\n" + tail(text, searchedEndBytes)
	}
	return strings.ReplaceAll(scrub.Text(text), scrub.Mask, " ")
}

// clone returns a copy that later steps do not change. Only warnings are added to from both sides.
func (d *draft) clone() *draft {
	c := *d
	c.warnings = slices.Clip(d.warnings)
	return &c
}

func (d *draft) brief() event.Brief {
	context, added := d.context()
	brief := event.Brief{
		Context:  context,
		Prompt:   d.prompt(context),
		Keywords: d.keywords,
		Pinned:   hitsOf(d.pinned),
		Hits:     hitsOf(d.hits),
		Places:   lists.OrEmpty(d.places.places),
		Restored: hitsOf(d.segments),
		Notice:   notice(len(d.segments)),
		Missing:  lists.OrEmpty(d.missing),
		Unread:   d.unreadResults,
		Blocked:  d.blocked,
		Inputs:   d.inputs,
		Omitted:  lists.OrEmpty(d.omitted),
		Tokens:   added.tokens(),
		Degraded: d.degraded,
		Warnings: lists.OrEmpty(d.warnings),
		Options:  d.options.inForce(),
	}
	if len(d.dependencies)+len(d.attempts) > 0 {
		brief.Results = append(hitsOf(d.dependencies), hitsOf(d.attempts)...)
	}
	if d.options.explain {
		brief.Dropped = lists.OrEmpty(d.dropped)
	}
	if d.options.sections {
		brief.Sections = d.sections()
	}
	return brief
}

// sections lists the context's parts, in the context's order.
func (d *draft) sections() []event.Section {
	sections := []event.Section{}
	for _, e := range slices.Concat(d.pinned, d.hits, []entry{d.places.entry}, d.segments) {
		if e.block != "" {
			sections = append(sections, e.section)
		}
	}
	for _, document := range d.task.Context {
		if document != (event.ContextDocument{}) {
			sections = append(sections, event.Section{Type: "context", ID: document.Title, Text: document.Content})
		}
	}
	for _, e := range slices.Concat(d.dependencies, d.attempts) {
		sections = append(sections, e.section)
	}
	return sections
}

// heldTexts returns what the context holds so far.
func (d *draft) heldTexts() []string {
	var texts []string
	for _, section := range d.sections() {
		texts = append(texts, section.Text)
		for _, message := range section.Messages {
			texts = append(texts, message.Content)
		}
	}
	return texts
}

func hitsOf(entries []entry) []event.Hit {
	hits := make([]event.Hit, len(entries))
	for i, e := range entries {
		hits[i] = e.hit
	}
	return hits
}
