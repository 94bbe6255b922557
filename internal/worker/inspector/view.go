package inspector

import (
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxDependencies is as many as a brief takes.
const maxDependencies = 1000

// briefView is a brief, laid out for the brief page and the try page.
type briefView struct {
	Brief                                    event.Brief
	Pinned, Hits, Restored, Attempts, Misses []hitRow
	// Dependencies has a Reason on each that the brief does not hold.
	Dependencies []hitRow
	// Settings are those that were in force. A brief of an earlier release has only the task's own.
	Settings  event.Options
	SearchOff bool
	// AsOfNow says that the near misses and signals come from a new search. Unexplained says why that failed.
	AsOfNow     bool
	Unexplained string
	// Present lists the worker's defaults that the new search took, since the brief records no value for them.
	Present []setting
	// MoreMisses says that the list of near misses is cut.
	MoreMisses bool
	WhyNot     whyNot

	session string
	task    event.Task
}

// viewOf takes the sequence of the ready event, or 0 for a brief that is not stored.
func viewOf(session string, ready event.Ready, at uint64) briefView {
	brief := ready.Brief
	view := briefView{Brief: brief, Settings: ready.AutoSearch, session: session, task: ready.Task}
	if brief.Options != nil {
		view.Settings = *brief.Options
		view.Settings.Exclude = ready.AutoSearch.Exclude
	}
	view.SearchOff = view.Settings.Enabled != nil && !*view.Settings.Enabled
	held := func(hits []event.Hit) []hitRow {
		rows := hitRows(session, hits)
		for n := range rows {
			rows[n].briefedAt = at
		}
		return rows
	}
	view.Pinned, view.Hits, view.Restored = held(brief.Pinned), held(brief.Hits), held(brief.Restored)
	results := map[string]hitRow{}
	for _, row := range held(brief.Results) {
		if row.Via == viaAttempt {
			view.Attempts = append(view.Attempts, row)
		} else {
			results[row.ID] = row
		}
	}
	for _, id := range ready.DependsOn[:min(len(ready.DependsOn), maxDependencies)] {
		row, isHeld := results[id]
		if !isHeld {
			row = resultRow(session, id)
			row.Via, row.Reason = viaDependency, view.lackOf(id)
		}
		view.Dependencies = append(view.Dependencies, row)
	}
	for _, dropped := range brief.Dropped {
		view.addMiss(hitRowOf(session, dropped.Hit, dropped.Reason))
	}
	return view
}

// lackOf says why a dependency is not among the brief's results.
func (v *briefView) lackOf(dependency string) string {
	switch missing := slices.Contains(v.Brief.Missing, dependency); {
	case slices.Contains(v.Brief.Unread, dependency), missing && v.Brief.Degraded: // a stored brief may be older than unread
		return reasonUnread
	case missing:
		return reasonNoResult
	case v.Brief.Options == nil || slices.Contains(v.Brief.Omitted, "results"):
		return reasonUnrecorded
	case dependency == v.task.ID && len(v.Attempts) > 0:
		return reasonInContext
	}
	return reasonBudget
}

// addMiss passes over a finished task's definition, which is only a second name for its result, and over what an embedder
// offered for want of anything nearer.
func (v *briefView) addMiss(row hitRow) {
	if row.Reason != reasonHasResult && (len(row.Matched) > 0 || percent(row.Score) > 0) {
		v.Misses = append(v.Misses, row)
	}
}

// candidatesOf returns all that a search weighed. What it would show has the reason given.
func candidatesOf(session string, brief event.Brief, shown string) (rows []hitRow) {
	for _, hit := range slices.Concat(brief.Pinned, brief.Hits, brief.Restored) {
		rows = append(rows, hitRowOf(session, hit, shown))
	}
	for _, dropped := range brief.Dropped {
		rows = append(rows, hitRowOf(session, dropped.Hit, dropped.Reason))
	}
	return rows
}

// explainWith takes from a search made now what the stored brief did not record.
func (v *briefView) explainWith(candidates []hitRow) {
	v.AsOfNow = v.Brief.Dropped == nil
	for _, candidate := range candidates {
		switch held := v.find(candidate); {
		case held == nil && v.AsOfNow:
			v.addMiss(candidate)
		case held != nil && held.isExplainedBy(candidate):
			held.Matched, held.Signals, held.ScoreNow = candidate.Matched, candidate.Signals, &candidate.Score
		}
	}
}

// isExplainedBy reports whether a hit lacks its signals, and a new search has weighed the very same text.
func (h hitRow) isExplainedBy(candidate hitRow) bool {
	isSameText := h.ID == candidate.ID && h.StartLine == candidate.StartLine && !isEarlier(h.Seq, h.briefedAt, candidate.Seq)
	return isSameText && h.Signals == nil && h.Scored && h.Via != viaLink && candidate.Score > 0
}

func (v *briefView) held() [][]hitRow {
	return [][]hitRow{v.Pinned, v.Hits, v.Restored, v.Attempts, v.Dependencies}
}

// find returns the row by which the brief holds a document: that of the same chunk, if there is one.
func (v *briefView) find(wanted hitRow) (found *hitRow) {
	for _, rows := range v.held() {
		for n, row := range rows {
			isTurn := wanted.Kind == event.KindMessage && row.Session == wanted.Session && slices.Contains(row.Turns, wanted.ID)
			if isSame := row.isSameDocument(wanted) && row.Reason == ""; isSame && row.StartLine == wanted.StartLine {
				return &rows[n]
			} else if isSame || isTurn && found == nil {
				found = &rows[n]
			}
		}
	}
	return found
}

// Matched lists the words to mark in the brief's text.
func (v briefView) Matched() (words []string) {
	for _, row := range slices.Concat(v.Hits, v.Restored) {
		words = append(words, row.Matched...)
	}
	return words
}

// Budget is 0 if the brief does not record it.
func (v briefView) Budget() int {
	if v.Settings.TokenBudget == nil {
		return 0
	}
	return *v.Settings.TokenBudget
}

// InForce lists the settings for a reader.
func (v briefView) InForce() []setting { return describe(v.Settings) }

// Blocks reports whether a dependency's failure ended the task's wait.
func (v briefView) Blocks(id string) bool { return slices.Contains(v.Brief.Blocked, id) }
