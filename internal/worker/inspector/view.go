package inspector

import (
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxDependencies is as many as a brief takes.
const maxDependencies = 1000

// briefView is a brief, laid out for the brief page and the try page.
type briefView struct {
	Brief                  event.Brief
	Budget                 int
	SearchOff              bool
	Hits, Restored, Misses []hitRow
	Dependencies           []dependencyRow
	// AsOfNow says that the near misses and matched words come from a new search. Unexplained says why that failed.
	AsOfNow     bool
	Unexplained string
}

type hitRow struct {
	event.Hit
	// Session holds the document: the task's own, or a scope.
	Session string
	// Reason is why a near miss was left out.
	Reason string
	// New marks a hit that the brief it is compared with did not have.
	New bool
}

type dependencyRow struct {
	Session, ID string
	Missing     bool
}

func (i *inspector) viewOf(session string, ready event.Ready) briefView {
	view := briefView{
		Brief: ready.Brief, Budget: i.TokenBudget, SearchOff: i.SearchOff,
		Hits: hitRows(session, ready.Brief.Hits), Restored: hitRows(session, ready.Brief.Restored),
	}
	if own := ready.AutoSearch.TokenBudget; own != nil {
		view.Budget = *own
	}
	if own := ready.AutoSearch.Enabled; own != nil {
		view.SearchOff = !*own
	}
	for _, dropped := range ready.Brief.Dropped {
		view.Misses = append(view.Misses, hitRowOf(session, dropped.Hit, dropped.Reason))
	}
	missing := map[string]bool{}
	for _, id := range ready.Brief.Missing {
		missing[id] = true
	}
	for _, id := range ready.DependsOn[:min(len(ready.DependsOn), maxDependencies)] {
		view.Dependencies = append(view.Dependencies, dependencyRow{session, id, missing[id]})
	}
	return view
}

// explainWith takes from a brief made now what the stored one did not record.
func (v *briefView) explainWith(session string, now event.Brief) {
	if now.Degraded {
		v.Unexplained = "The search did not finish."
		return
	}
	v.AsOfNow = true
	candidates := make([]event.Dropped, 0, len(now.Hits)+len(now.Restored)+len(now.Dropped))
	for _, hit := range slices.Concat(now.Hits, now.Restored) {
		candidates = append(candidates, event.Dropped{Hit: hit, Reason: reasonHitNow})
	}
	for _, candidate := range append(candidates, now.Dropped...) {
		if held := v.find(candidate.Hit); held == nil {
			v.Misses = append(v.Misses, hitRowOf(session, candidate.Hit, candidate.Reason))
		} else if held.Matched == nil {
			held.Matched = candidate.Matched
		}
	}
}

// find returns the brief's row for the same document, or the same chunk of a file.
func (v *briefView) find(hit event.Hit) *hitRow {
	for _, rows := range [][]hitRow{v.Hits, v.Restored} {
		for n, row := range rows {
			if row.Kind == hit.Kind && row.ID == hit.ID && row.Scope == hit.Scope && row.StartLine == hit.StartLine {
				return &rows[n]
			}
		}
	}
	return nil
}

// Matched lists the words to mark in the brief's text.
func (v briefView) Matched() (words []string) {
	for _, row := range slices.Concat(v.Hits, v.Restored) {
		words = append(words, row.Matched...)
	}
	return words
}

func hitRows(session string, hits []event.Hit) []hitRow {
	rows := make([]hitRow, len(hits))
	for n, hit := range hits {
		rows[n] = hitRowOf(session, hit, "")
	}
	return rows
}

func hitRowOf(session string, hit event.Hit, reason string) hitRow {
	if hit.Scope != "" {
		session = hit.Scope
	}
	return hitRow{Hit: hit, Session: session, Reason: reason}
}

const reasonHitNow = "hit_now"

var reasons = map[string]string{
	reasonHitNow:        "Would be in the brief now",
	"min_score":         "Scores below min_score",
	"max_results":       "Better hits filled max_results",
	"token_budget":      "No room left in token_budget",
	"duplicate":         "Repeats a better hit",
	"in_context":        "Already in the context",
	"superseded":        "Superseded by another document",
	"expired":           "Had expired",
	"kinds":             "Not of the kinds asked for",
	"path_prefix":       "Outside path_prefix",
	"exclude":           "Named in exclude",
	"tags":              "Has none of the tags asked for",
	"exclude_tags":      "Has a tag in exclude_tags",
	"since":             "Older than since",
	"until":             "Newer than until",
	"has_result":        "Its result takes its place",
	"docs_limit":        "Two sections of the project's docs are shown already",
	"unfinished_limit":  "Two unfinished tasks are shown already",
	"hidden_by_session": "Hidden by the session's own document",
}

// Why words a near miss's reason.
func (h hitRow) Why() string {
	if words, known := reasons[h.Reason]; known {
		return words
	}
	return h.Reason
}
