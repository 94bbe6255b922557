package inspector

import (
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// askedByWords is how many documents are answered for, when they are named by their words.
const askedByWords = 3

// whyNot is the question "why not this one?", and its answers.
type whyNot struct {
	Query   string
	Answers []hitRow
	// Forgotten is set if the document is gone.
	Forgotten *forgetting
	Fault     string
	// Method, Action and Hidden make a form that asks it of the same brief.
	Method, Action string
	Hidden         url.Values

	// keys is what the engine is asked about, and present what the sessions hold of that now.
	sessions []string
	keys     []event.Key
	present  []hitRow
}

// readWhyNot finds the documents that a request asks about: by their id, or else by their words.
func (i *inspector) readWhyNot(r *http.Request, session string, scopes []string) whyNot {
	w := whyNot{Query: shorten(maxQueryRunes, parameter(r, "why")), Method: r.Method, Action: r.URL.Path + "#why", Hidden: maps.Clone(r.Form)}
	maps.DeleteFunc(w.Hidden, func(name string, _ []string) bool { return name == "why" || name == "why-kind" || name == "why-in" })
	if w.Query == "" {
		return w
	}
	w.sessions = slices.Concat([]string{session}, scopes)
	if only := parameter(r, "why-in"); only != "" {
		w.sessions = []string{only}
	}
	w.sessions = slices.DeleteFunc(w.sessions, func(session string) bool { return subject.CheckSession(session) != nil })
	gather := func(look func(session string) ([]hitRow, error)) (all []hitRow) {
		for _, session := range w.sessions {
			rows, err := look(session)
			if err != nil {
				w.Fault = err.Error()
			}
			all = append(all, rows...)
		}
		return all
	}
	ctx := r.Context()
	w.keys = []event.Key{{Kind: parameter(r, "why-kind"), ID: w.Query}}
	w.present = gather(func(session string) ([]hitRow, error) { return i.named(ctx, session, w.Query) })
	if len(w.present) > 0 || w.Fault != "" {
		return w
	}
	for _, session := range w.sessions {
		if forgotten := i.lastForget(ctx, session, w.keys[0]); forgotten != nil && !forgotten.All {
			w.Forgotten = forgotten
			return w
		}
	}
	matches := gather(func(session string) ([]hitRow, error) { return i.matching(ctx, session, w.Query, askedByWords) })
	slices.SortStableFunc(matches, mostWordsFirst)
	for _, row := range matches { // their scores and words are the question's, not the task's
		if len(w.present) < askedByWords && !slices.ContainsFunc(w.present, row.isSameDocument) {
			w.present = append(w.present, hitRow{Hit: event.Hit{Kind: row.Kind, ID: row.ID, Title: row.Title}, Session: row.Session})
			w.keys = append(w.keys, row.key())
		}
	}
	return w
}

// answer takes for each document what the brief itself says of it, or else what the replay does. The engine gives a reason
// for every document that it has, so one without any was not there.
func (v *briefView) answer(w whyNot) {
	for n, row := range w.present {
		switch {
		case row.Session != v.session && !slices.Contains(v.task.Scopes, row.Session):
			row.Reason = reasonOtherScope
		case v.Unexplained != "":
			row.Reason = reasonUnknown
		case document.IsFileKind(row.Kind):
			row.Reason = reasonLaterOrPruned
		default:
			row.Reason = reasonLater
		}
		row.ID = scrub.Secrets(row.ID) // as a brief has it
		row.Unsure = v.Doubt != "" && row.Reason != reasonOtherScope
		w.present[n] = row
	}
	known := slices.Concat(v.recorded(), v.replayed, v.Places, w.present)
	for _, key := range w.keys {
		asked := document.Selection{Key: event.Key{Kind: key.Kind, ID: scrub.Secrets(key.ID)}}
		for _, row := range known {
			if asked.Names(row.key()) && slices.Contains(w.sessions, row.Session) && !slices.ContainsFunc(w.Answers, row.isSameDocument) {
				w.Answers = append(w.Answers, row)
			}
		}
	}
	v.Misses = slices.DeleteFunc(v.Misses, func(row hitRow) bool { return slices.ContainsFunc(w.Answers, row.isSameDocument) })
	w.Answers = onePerTask(w.Answers)
	v.markPlaces(v.Misses)
	v.markPlaces(w.Answers)
	v.WhyNot = w
}

// onePerTask drops a task's definition where the answer for its result says it all.
func onePerTask(answers []hitRow) []hitRow {
	return slices.DeleteFunc(slices.Clone(answers), func(task hitRow) bool {
		return task.Kind == event.KindTask && slices.ContainsFunc(answers, func(result hitRow) bool {
			return result.isSameDocument(resultRow(task.Session, task.ID)) && (task.Reason == reasonHasResult || task.Reason == result.Reason)
		})
	})
}
