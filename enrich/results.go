package enrich

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxInputBytes bounds the values of a task's dependencies. Beyond it, a program asks for each by itself.
const maxInputBytes = 8 << 20

// result is a dependency's result or an earlier attempt, before it is fitted to the budget.
type result struct {
	sectionType, id, title, text string
	seq                          uint64
	// asked is what its task said, by which a reviewer judges it.
	asked string
	// details holds the lines that come before the text.
	details string
	failed  bool
	// clipped says that text has lost its middle already.
	clipped bool
}

// addAttempts adds the task's earlier failures, oldest first. Where not all fit, the newest stay.
func (d *draft) addAttempts(ctx context.Context, sources []*source) error {
	failures, err := sources[0].searcher.Failures(ctx, d.task.ID)
	if err != nil {
		return err
	}
	var results []result
	for _, failure := range slices.Backward(failures) {
		if failure.Attempt < d.task.Attempt {
			title := fmt.Sprintf(d.words.AttemptF, max(failure.Attempt, 1)) + failureLabel(d.words, failure.Status)
			results = append(results, d.newResult("attempt", d.task.ID, title, failure))
		}
	}
	d.attempts = d.fitResults(d.words.Attempts, results)
	slices.Reverse(d.attempts)
	if left := len(results) - len(d.attempts); left > 0 {
		d.warn(codeOverBudget, "token_budget has no room for %d of %d earlier attempts", left, len(results))
	}
	return nil
}

// addDependencies adds the results that the task depends on, in the order in which it names them.
func (d *draft) addDependencies(ctx context.Context, sources []*source) (failure error) {
	var results []result
	var unread []string
	inputs := map[string]json.RawMessage{}
	inputBytes := 0
	for _, id := range d.unreadResults {
		document, err := sources[0].searcher.Get(ctx, event.Key{Kind: event.KindResult, ID: id})
		if errors.Is(err, search.ErrNotFound) {
			d.missing = append(d.missing, id)
			continue
		}
		if err != nil {
			unread = append(unread, id)
			failure = cmp.Or(failure, err)
			continue
		}
		d.finished = append(d.finished, id)
		inputBytes += len(document.Value)
		if len(document.Value) > 0 && inputBytes <= maxInputBytes {
			inputs[id] = document.Value
		}
		if id == d.task.ID && document.Failed && len(d.attempts) > 0 {
			continue
		}
		title := resultTitle(d.words, id, document.Title, document.Failed, document.Status)
		results = append(results, d.newResult("dependency", id, title, document))
	}
	d.unreadResults = unread
	if inputBytes > maxInputBytes {
		d.omitted = []string{"inputs"}
	} else if len(inputs) > 0 {
		d.inputs = inputs
	}
	d.dependencies = d.fitResults(d.words.Dependencies, results)
	if left := results[len(d.dependencies):]; len(left) > 0 {
		for _, r := range left {
			d.passOver(origin{event.Key{Kind: event.KindResult, ID: r.id}, sources[0]}, reasonBudget)
		}
		d.warn(codeOverBudget, "token_budget has no room for %d of %d dependency results, from %q on", len(left), len(results), left[0].id)
	}
	return failure
}

// newResult keeps no more of a document than the whole budget could show, as there may be many large ones.
func (d *draft) newResult(sectionType, id, title string, document event.Document) result {
	text := cmp.Or(strings.TrimRight(document.Content, " \t\r\n"), d.words.NoOutput)
	r := result{sectionType: sectionType, id: id, title: title, text: text, seq: document.Seq, failed: document.Failed}
	if id != d.task.ID {
		r.asked = strings.Clone(shorten(document.Description, maxExcerptBytes))
	}
	r.details = fileList(d.words, d.words.Files, document.Files)
	if limit := 2 * max(int(d.budget), minCutBytes); len(text) > limit {
		r.text = d.abridge(r, limit)
		r.clipped = true
	}
	return r
}

// abridge cuts out the middle. A failure keeps more of its end, where the error is.
func (d *draft) abridge(r result, keepBytes int) string {
	if keepBytes >= len(r.text) {
		return r.text
	}
	start := keepBytes * 2 / 3
	if r.failed {
		start = keepBytes / 4
	}
	return lists.JoinNonEmpty("\n", head(r.text, start), d.words.Cut, tail(r.text, keepBytes-start))
}

func (r result) bytes() int { return len(r.asked) + len(r.text) }

// renderResult gives what was asked a third of keepBytes, and more where the result leaves it.
func (d *draft) renderResult(r result, keepBytes int) entry {
	askedBytes := min(len(r.asked), max(keepBytes/3, keepBytes-len(r.text)))
	text := d.abridge(r, keepBytes-askedBytes)
	if asked := shorten(r.asked, askedBytes); strings.TrimSpace(asked) != "" {
		text = d.words.Asked + ": " + asked + paragraph + d.words.Outcome + ": " + text
	}
	return entry{
		block:   heading(event.KindResult, r.title, "") + r.details + quote(text),
		section: event.Section{Type: r.sectionType, ID: r.id, Text: text, Truncated: r.clipped || keepBytes < r.bytes()},
		hit:     event.Hit{ID: r.id, Kind: event.KindResult, Title: r.title, Score: 1, Via: r.sectionType, Seq: r.seq, Failed: r.failed},
	}
}

// fitResults shares the budget fairly among as many of the first results as can each have a useful part.
func (d *draft) fitResults(partHeading string, results []result) []entry {
	budget := d.budgetUnder(partHeading)
	var entries []entry
	var extra []cost // what each needs beyond its shortest form
	for _, r := range results {
		shortest := d.renderResult(r, r.bytes())
		whole := costOf(shortest.block)
		if cut := d.renderResult(r, 2*minCutBytes); costOf(cut.block) < whole {
			shortest = cut
		}
		least := costOf(shortest.block)
		if least+paragraphCost > budget {
			break
		}
		budget -= least + paragraphCost
		entries = append(entries, shortest)
		extra = append(extra, whole-least)
	}
	for turn, i := range smallestFirst(extra) {
		least, share := costOf(entries[i].block), budget/cost(len(entries)-turn)
		render := func(keepBytes int) entry { return d.renderResult(results[i], keepBytes) }
		if longer, ok := fit(least+share, results[i].bytes(), render); ok {
			entries[i] = longer
			budget -= costOf(longer.block) - least
		}
	}
	if len(entries) > 0 {
		d.budget = budget
	}
	return entries
}
