package inspector

import (
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxDependencies is as many as a brief takes.
const maxDependencies = 1000

// briefView is a brief, laid out for the brief page and the try page.
type briefView struct {
	Brief                                            event.Brief
	Pinned, Hits, Places, Restored, Attempts, Misses []hitRow
	// Dependencies has a Reason on each that the brief does not hold.
	Dependencies []hitRow
	// Settings are those that were in force. A brief of an earlier release has only the task's own.
	Settings  event.Options
	SearchOff bool
	// LacksText marks a claim's brief that could not be made again.
	LacksText bool
	// Replayed says that the near misses are a replay's, and Doubt why its reasons may not be those of the time.
	Replayed bool
	Doubt    string
	// Unexplained says why there was no replay, and ReplayLink asks for a longer one.
	Unexplained, ReplayLink string
	WhyNot                  whyNot

	// replayed holds all that the replay weighed.
	replayed []hitRow
	// at is the sequence of the brief's record, or 0 for a try.
	at      uint64
	session string
	task    event.Task
}

func viewOf(session string, ready event.Ready, at uint64) briefView {
	brief := ready.Brief
	// These have the task's own text, which the agent gets as it came.
	brief.Context = scrub.Secrets(brief.Context)
	brief.Prompt = scrub.Secrets(brief.Prompt)
	view := briefView{Brief: brief, Settings: ready.AutoSearch, session: session, task: ready.Task, at: at}
	if brief.Options != nil {
		view.Settings = *brief.Options
		view.Settings.Exclude = ready.AutoSearch.Exclude
	}
	view.SearchOff = view.Settings.Enabled != nil && !*view.Settings.Enabled
	view.Pinned = view.rows(brief.Pinned)
	view.Hits = view.rows(brief.Hits)
	view.Places = view.placeRows()
	view.Restored = view.rows(brief.Restored)
	results := map[string]hitRow{}
	for _, row := range view.rows(brief.Results) {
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
	view.addMisses(view.droppedRows(brief))
	return view
}

func (v *briefView) rows(hits []event.Hit) []hitRow {
	rows := hitRows(v.session, hits)
	for n := range rows {
		rows[n].briefedAt = v.at
	}
	return rows
}

func (v *briefView) placeRows() []hitRow {
	var hits []event.Hit
	for _, place := range v.Brief.Places {
		hit := place.File()
		hit.Title = place.Name
		if place.Parent != "" {
			hit.Title = place.Parent + "." + place.Name
		}
		hit.StartLine = place.StartLine
		hit.EndLine = place.EndLine
		hits = append(hits, hit)
	}
	return v.rows(hits)
}

// markPlaces keeps the reason why a file is not quoted from reading as if the brief had nothing of it.
func (v *briefView) markPlaces(rows []hitRow) {
	held := v.heldRows(v.Brief)
	for n, row := range rows {
		rows[n].IsOnlyPlace = slices.ContainsFunc(v.Places, row.isSameDocument) && !slices.ContainsFunc(held, row.isSameDocument)
	}
}

func (v *briefView) droppedRows(brief event.Brief) (rows []hitRow) {
	for _, dropped := range brief.Dropped {
		row := v.rows([]event.Hit{dropped.Hit})[0]
		row.Reason = dropped.Reason
		rows = append(rows, row)
	}
	return rows
}

// heldRows lists all that a brief holds, with the turns around its hits.
func (v *briefView) heldRows(brief event.Brief) []hitRow {
	hits := slices.Concat(brief.Pinned, brief.Hits, brief.Restored, brief.Results)
	for _, hit := range brief.Hits {
		for _, id := range hit.Turns {
			hits = append(hits, event.Hit{Kind: event.KindMessage, ID: id, Scope: hit.Scope})
		}
	}
	rows := v.rows(hits)
	for n := range rows {
		rows[n].Reason = reasonHeld
	}
	return rows
}

// recorded lists the documents of which the brief itself says that it has them, or why not.
func (v *briefView) recorded() []hitRow {
	missing := slices.DeleteFunc(slices.Clone(v.Dependencies), func(row hitRow) bool { return row.Reason != reasonNoResult })
	return slices.Concat(v.heldRows(v.Brief), v.droppedRows(v.Brief), missing)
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

// addMisses passes over a finished task's definition, which is only a second name for its result, and over what an embedder
// offered for want of anything nearer.
func (v *briefView) addMisses(rows []hitRow) {
	for _, row := range rows {
		if row.Reason != reasonHasResult && (len(row.Matched) > 0 || percent(row.Score) > 0) {
			v.Misses = append(v.Misses, row)
		}
	}
}

// isExplained reports whether the brief has its own near misses and signals. An earlier release recorded no signals.
func (v *briefView) isExplained() bool {
	return v.Brief.Dropped != nil && v.Brief.Options != nil && !slices.Contains(v.Brief.Omitted, "dropped")
}

// explainWith takes from a replay what the brief did not record.
func (v *briefView) explainWith(again event.Brief, doubt string) {
	v.Doubt = doubt
	v.replayed = slices.Concat(v.heldRows(again), v.droppedRows(again))
	held := v.heldRows(v.Brief)
	v.Replayed = !v.isExplained()
	if v.Replayed {
		v.Misses = nil
	}
	for n := range v.replayed {
		v.replayed[n].Unsure = doubt != ""
		if v.Replayed && !slices.ContainsFunc(held, v.replayed[n].isSameDocument) {
			v.addMisses(v.replayed[n : n+1])
		}
	}
	for _, rows := range [][]hitRow{v.Hits, v.Restored} {
		for n := range rows {
			rows[n].explainWith(v.replayed)
		}
	}
}

// explainWith takes the words of the very same text, and its signals if they add up to the same score.
func (h *hitRow) explainWith(replayed []hitRow) {
	for _, again := range replayed {
		if h.Signals == nil && h.isSameDocument(again) && h.StartLine == again.StartLine && (h.Seq == again.Seq || h.Seq == 0) {
			h.Matched = again.Matched
			if percent(h.Score) == percent(again.Score) {
				h.Signals = again.Signals
			}
			return
		}
	}
}

func (v *briefView) lists() [][]hitRow {
	return [][]hitRow{v.Pinned, v.Hits, v.Places, v.Restored, v.Attempts, v.Dependencies, v.Misses, v.WhyNot.Answers}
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
