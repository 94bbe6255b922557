package inspector

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// askedByWords is how many documents are answered for, when they are named by their words.
	askedByWords = 3
	// maxAsked is as many as why_not takes, and nearMisses as many as explain lists of a sort.
	maxAsked   = 50
	nearMisses = 10
	// laterMisses bounds the near misses that were stored after a brief, since they were no misses then.
	laterMisses = 3
)

// whyNot is the question "why not this one?", and its answers.
type whyNot struct {
	Query   string
	Answers []hitRow
	// Forgotten is set if there is no answer because the document is gone.
	Forgotten *forgetting
	Fault     string
	// Method, Action and Hidden make a form that asks it of the same brief.
	Method, Action string
	Hidden         url.Values
}

// askWhyNot finds the documents that a request asks about: by their id, or else by their words.
func (i *inspector) askWhyNot(r *http.Request, view *briefView) {
	w := &view.WhyNot
	*w = whyNot{Query: shorten(maxQueryRunes, parameter(r, "why")), Method: r.Method, Action: r.URL.Path + "#why", Hidden: maps.Clone(r.Form)}
	maps.DeleteFunc(w.Hidden, func(name string, _ []string) bool { return name == "why" || name == "why-kind" || name == "why-in" })
	if w.Query == "" {
		return
	}
	sessions := slices.Concat([]string{view.session}, view.task.Scopes)
	if only := parameter(r, "why-in"); only != "" {
		sessions = []string{only}
	}
	sessions = slices.DeleteFunc(sessions, func(session string) bool { return subject.CheckSession(session) != nil })
	gather := func(look func(session string) ([]hitRow, error)) {
		for _, session := range sessions {
			rows, err := look(session)
			if w.Answers = append(w.Answers, rows...); err != nil {
				w.Fault = err.Error()
			}
		}
	}
	ctx, kind := r.Context(), parameter(r, "why-kind")
	gather(func(session string) ([]hitRow, error) {
		rows, err := i.named(ctx, session, w.Query)
		return slices.DeleteFunc(rows, func(row hitRow) bool { return kind != "" && row.Kind != kind }), err
	})
	if len(w.Answers) > 0 || w.Fault != "" || len(sessions) == 0 {
		return
	}
	if w.Forgotten = i.lastForget(ctx, sessions[0], event.Key{Kind: kind, ID: w.Query}); w.Forgotten != nil && !w.Forgotten.All {
		return
	}
	w.Forgotten = nil
	gather(func(session string) ([]hitRow, error) { return i.matching(ctx, session, w.Query, askedByWords) })
	slices.SortStableFunc(w.Answers, mostWordsFirst)
	var documents []hitRow
	for _, row := range w.Answers { // their scores and words are the question's, not the task's
		if len(documents) < askedByWords && !slices.ContainsFunc(documents, row.isSameDocument) {
			documents = append(documents, hitRow{Hit: event.Hit{Kind: row.Kind, ID: row.ID, Title: row.Title, Failed: row.Failed}, Session: row.Session})
		}
	}
	w.Answers = documents
}

// explain asks what a task's brief would be now, with its near misses and signals, and those of some documents.
func (i *inspector) explain(ctx context.Context, session string, task event.Task, about []hitRow) (event.Ready, error) {
	task.AutoSearch.Explain, task.AutoSearch.Sections, task.AutoSearch.WhyNot = new(true), new(false), nil
	for _, row := range about[:min(len(about), maxAsked)] {
		task.AutoSearch.WhyNot = append(task.AutoSearch.WhyNot, row.key())
	}
	return ask[event.Ready](ctx, i, "enrich", session, task)
}

// moment is when a brief was made: the last sequence that it was sure to see, and the time by which documents expired.
type moment struct {
	seq  uint64
	time time.Time
}

func now() moment { return moment{math.MaxUint64, time.Now()} }

// judge completes a view: how its documents stand now, and why the others were left out at the time. The candidates are
// those of a search made now.
func (i *inspector) judge(ctx context.Context, v *briefView, made moment, candidates []hitRow) {
	known := slices.Concat(v.Misses, candidates)
	for n, asked := range v.WhyNot.Answers {
		if at := slices.IndexFunc(known, asked.isSameDocument); at >= 0 {
			v.WhyNot.Answers[n] = known[at]
		}
	}
	i.addStandings(ctx, append(v.held(), v.Misses, v.WhyNot.Answers)...)
	for n, row := range v.WhyNot.Answers {
		if isRecorded := !v.AsOfNow && slices.ContainsFunc(v.Misses, row.isSameDocument); !isRecorded || v.find(row) != nil {
			v.WhyNot.Answers[n].Reason = v.reasonAgainst(row, made, i.displacedAt(ctx, row))
		}
		if held := v.find(row); held != nil && held.isSameDocument(row) && !held.Changed() { // with the score that it had
			v.WhyNot.Answers[n] = *held
			v.WhyNot.Answers[n].Reason = reasonHeld
		}
	}
	v.MoreMisses = len(v.Misses) >= nearMisses
	v.Misses = slices.DeleteFunc(v.Misses, func(row hitRow) bool { return slices.ContainsFunc(v.WhyNot.Answers, row.isSameDocument) })
	v.WhyNot.Answers = onePerTask(v.WhyNot.Answers)
	if !v.AsOfNow {
		return
	}
	var earlier, later []hitRow
	for _, row := range v.Misses {
		if row.Reason = v.reasonAgainst(row, made, i.displacedAt(ctx, row)); row.Reason == reasonLater {
			later = append(later, row)
		} else {
			earlier = append(earlier, row)
		}
	}
	v.Misses, v.MoreMisses = append(earlier, later[:min(len(later), laterMisses)]...), v.MoreMisses || len(later) > laterMisses
}

// onePerTask drops a task's definition where the answer for its result says it all.
func onePerTask(answers []hitRow) []hitRow {
	return slices.DeleteFunc(slices.Clone(answers), func(task hitRow) bool {
		return task.Kind == event.KindTask && slices.ContainsFunc(answers, func(result hitRow) bool {
			return result.isSameDocument(resultRow(task.Session, task.ID)) && (task.Reason == reasonHasResult || task.Reason == result.Reason)
		})
	})
}

// displacedAt returns the sequence of the earliest document that now stands in a row's place, as its heir or its result, or 0.
func (i *inspector) displacedAt(ctx context.Context, row hitRow) (seq uint64) {
	if row.Now == nil {
		return 0
	}
	var heirs []hitRow
	if row.Reason == reasonHasResult {
		heirs = append(heirs, resultRow(row.Session, row.ID))
	}
	for _, key := range row.Now.SupersededBy {
		heirs = append(heirs, hitRow{Hit: event.Hit{Kind: key.Kind, ID: key.ID}, Session: row.Session})
	}
	i.addStandings(ctx, heirs)
	for _, heir := range heirs {
		if heir.Now != nil && (seq == 0 || heir.Now.Seq < seq) {
			seq = heir.Now.Seq
		}
	}
	return seq
}

// reasonAgainst corrects the reason that a search gives now by what was so when the brief was made.
func (v *briefView) reasonAgainst(row hitRow, made moment, displacedAt uint64) string {
	if held := v.find(row); held != nil {
		if held.isSameDocument(row) && held.Changed() {
			return reasonHeldEarlier
		}
		return reasonHeld
	}
	details, isOwnSession := *cmp.Or(row.Now, &event.Details{}), row.Session == v.session
	dependency := slices.IndexFunc(v.Dependencies, row.isSameDocument)
	switch {
	case !isOwnSession && !slices.Contains(v.task.Scopes, row.Session):
		return reasonOtherScope
	case isOwnSession && row.ID == v.task.ID && (row.Kind == event.KindTask || row.Kind == event.KindResult):
		return reasonOwn
	case details.Seq > made.seq:
		return reasonLater
	case dependency >= 0:
		return v.Dependencies[dependency].Reason
	case displacedAt != 0 && displacedAt <= made.seq && row.Reason == reasonHasResult:
		return reasonHasResult
	case displacedAt != 0 && displacedAt <= made.seq:
		return reasonSuperseded
	case !details.Expires.IsZero() && details.Expires.Before(made.time):
		return reasonExpired
	case details.Pinned && !slices.Contains([]string{"exclude", "tags", "exclude_tags", "hidden_by_session"}, row.Reason):
		return reasonPinnedShare
	case v.SearchOff:
		return reasonSearchOff
	}
	return v.reasonOfSearch(row)
}

func (v *briefView) reasonOfSearch(row hitRow) string {
	barredSince := row.Now != nil && slices.Contains([]string{reasonSuperseded, reasonExpired, reasonHasResult}, row.Reason) ||
		row.Reason == reasonUntil && v.Settings.Until == "" // the bound is the inspector's own
	switch {
	case row.Kind == event.KindSegment && (row.Reason == reasonKinds || row.Reason == ""):
		return reasonNotRestored
	case barredSince && row.Score == 0:
		return reasonFewWords
	case barredSince && v.Settings.MinScore != nil && row.Score < *v.Settings.MinScore:
		return reasonMinScore
	case v.Brief.Degraded && (barredSince || row.Reason == reasonHitNow || row.Reason == ""):
		return reasonDegraded
	case barredSince:
		return reasonBarredSince
	}
	return cmp.Or(row.Reason, reasonUnknown)
}
