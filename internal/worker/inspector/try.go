package inspector

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// trialID names a task that is typed in. A task never finds its own id, so it must not be a likely one.
const trialID = "inspector-trial"

type tryPage struct {
	Form url.Values
	// Base is the stored brief whose task is tried again, if any. The form's task keeps its other fields.
	Base  *taskRow
	Fault string
	View  *briefView
}

func (i *inspector) try(r *http.Request) (any, error) {
	page, base := tryPage{Form: r.Form}, storedBrief{Ready: event.Ready{Task: event.Task{ID: trialID}}}
	seq, err := seqParameter(r, "brief")
	if err != nil {
		return nil, err
	}
	if seq != 0 {
		stream, err := i.openStream(r.Context())
		if err != nil {
			return nil, err
		}
		if base, err = i.briefAt(r.Context(), stream, seq); err != nil {
			return nil, err
		}
		page.Base = new(rowOf(base))
		if r.Method != http.MethodPost {
			fillForm(r.Form, base)
		}
	}
	if r.Method == http.MethodPost || page.Base != nil {
		// The form comes back with the fault, so that what was typed is not lost.
		if page.View, err = i.tryForm(r, base); err != nil {
			page.Fault = err.Error()
		}
	}
	return page, nil
}

func (i *inspector) tryForm(r *http.Request, base storedBrief) (*briefView, error) {
	session, err := sessionParameter(r)
	if err != nil {
		return nil, err
	}
	task, err := readTask(r.Form, base.Task)
	if err != nil {
		return nil, err
	}
	task.SessionID = session
	ready, err := i.explain(r.Context(), session, task)
	if err != nil {
		return nil, err
	}
	view, before := i.viewOf(session, ready), i.viewOf(base.Session, base.Ready)
	for n, hit := range view.Hits {
		view.Hits[n].New = base.At.Seq != 0 && before.find(hit.Hit) == nil
	}
	return &view, nil
}

func fillForm(form url.Values, from storedBrief) {
	options := from.AutoSearch
	for name, value := range map[string]string{
		"subject": strings.Join(strings.Fields(from.Subject), " "), // a one-line field would run its lines together
		"session": from.Session, "description": from.Description,
		"scopes": strings.Join(from.Scopes, ", "), "kinds": strings.Join(options.Kinds, ", "),
		"preset": options.Preset, "path_prefix": options.PathPrefix,
	} {
		form.Set(name, value)
	}
	for name, value := range map[string]*int{"max_results": options.MaxResults, "token_budget": options.TokenBudget} {
		if value != nil {
			form.Set(name, strconv.Itoa(*value))
		}
	}
	if options.MinScore != nil {
		form.Set("min_score", strconv.FormatFloat(*options.MinScore, 'f', -1, 64))
	}
}

// readTask lays the form over a task. An empty setting is left to the worker's default.
func readTask(form url.Values, task event.Task) (_ event.Task, err error) {
	field := func(name string) string { return strings.TrimSpace(strings.ReplaceAll(form.Get(name), "\r\n", "\n")) }
	words := func(name string) []string {
		return strings.FieldsFunc(field(name), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	task.Subject, task.Description, task.Scopes = field("subject"), field("description"), words("scopes")
	if task.Subject == "" && task.Description == "" {
		return task, badRequest("Give the task a subject or a description.")
	}
	options := &task.AutoSearch
	options.Enabled, options.Preset, options.Kinds, options.PathPrefix = new(true), field("preset"), words("kinds"), field("path_prefix")
	if options.MaxResults, err = readCount("max_results", field("max_results")); err != nil {
		return task, err
	}
	if options.TokenBudget, err = readCount("token_budget", field("token_budget")); err != nil {
		return task, err
	}
	options.MinScore, err = readScore(field("min_score"))
	return task, err
}

func readCount(name, text string) (*int, error) {
	if text == "" {
		return nil, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		return nil, badRequest("%s must be a whole number from 0, not %.40q.", name, text)
	}
	return &count, nil
}

func readScore(text string) (*float64, error) {
	if text == "" {
		return nil, nil
	}
	if score, err := strconv.ParseFloat(text, 64); err == nil && score >= 0 && score <= 1 {
		return &score, nil
	}
	return nil, badRequest("min_score must be a number from 0 to 1, not %.40q.", text)
}
