package rank

import (
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// This file finds the words that a task has from a form or a template. They count next to nothing, so that tasks of one
// template are told apart by what was filled in.

// What so many earlier reports have too is part of a form.
const formReports = 3

// form is what a task's body shares with earlier reports.
type form struct {
	parts []analysis.FormPart
	// reports holds the newest that have its longest part.
	reports []uint32
}

func (r *ranking) findForm(body string) (f form, err error) {
	longest, parts := 0, analysis.FormParts(body)
	for _, part := range parts {
		reports, err := r.reportsWith(part)
		if err != nil {
			return f, err
		}
		if reports == nil {
			continue
		}
		f.parts = append(f.parts, part)
		if part.End-part.Start > longest {
			longest, f.reports = part.End-part.Start, reports
		}
	}
	if len(f.parts) == len(parts) && r.query.Subject == "" { // a task that recurs, with nothing else to go by
		return form{}, nil
	}
	return f, nil
}

// reportsWith returns the newest reports that have a part, or nil if they are too few to make it a form's.
func (r *ranking) reportsWith(part analysis.FormPart) (reports []uint32, err error) {
	postings, err := r.view.Postings(store.Line, part.Term)
	if postings.Len() < formReports {
		return nil, err
	}
	for p := range postings.Backward() {
		if !r.view.Record(p.Ordinal()).Document().Finished() && !slices.Contains(r.own, p.Ordinal()) {
			reports = append(reports, p.Ordinal())
		}
		if len(reports) == formReports {
			return reports, nil
		}
	}
	return nil, err
}

// holds reports whether a token of the body is the form's. A number or a code that stands by itself was filled in.
func (f form) holds(body string, token analysis.Token) bool {
	start := int(token.Start)
	if !slices.ContainsFunc(f.parts, func(part analysis.FormPart) bool { return part.Start <= start && start < part.End }) {
		return false
	}
	const minDigits = 3
	word := body[token.Start:token.End]
	isNumber := len(word) >= minDigits && strings.Trim(word, "0123456789") == ""
	return !isNumber && token.Distinction != analysis.Code
}

// discountTemplate takes the weight from the words that the subject has from a template, also where the body repeats them.
func (r *ranking) discountTemplate(subject string, tokens []analysis.Token, f form) error {
	template, err := r.sharedWithTitles(tokens, f.reports)
	if err != nil {
		return err
	}
	if opening, found := analysis.Opening(subject, tokens); found {
		reports, err := r.reportsWith(opening)
		if err != nil {
			return err
		}
		for _, token := range tokens {
			if reports != nil && int(token.Start) < opening.End {
				template = append(template, token.Term)
			}
		}
	}
	for _, term := range template {
		t := &r.task.terms[r.places[term]]
		t.mentions, t.inSubject = formMentions, false
	}
	return nil
}

// sharedWithTitles returns the subject's terms that the titles of some reports all have, if those are most of it and not all.
func (r *ranking) sharedWithTitles(tokens []analysis.Token, reports []uint32) (shared []analysis.Term, err error) {
	if reports == nil {
		return nil, nil
	}
	for _, token := range tokens {
		postings, err := r.view.Postings(store.Prose, token.Term)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(reports, func(report uint32) bool { return !postings.In(report).InTitle() }) {
			shared = append(shared, token.Term)
		}
	}
	if 2*len(shared) < len(tokens) || len(shared) == len(tokens) {
		return nil, nil
	}
	return shared, nil
}
