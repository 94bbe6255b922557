package inspector

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// trialID names a task that is typed in. A task never finds its own id, so it must not be a likely one.
	trialID = "inspector-trial"
	// maxAddressBytes is as long an address as the usual proxies take.
	maxAddressBytes = 8000
)

// tryFields lists a try's parameters, in the order of its address.
var tryFields = slices.Concat([]string{"session"}, settingNames, []string{"scopes", "subject", "description"})

type tryPage struct {
	Form url.Values
	// Base is the stored brief whose task is tried again, if any. The form's task keeps its other fields.
	Base  *taskRow
	Fault string
	View  *briefView
	// Address is empty for a try that is too long for one.
	Address string
	Keeping keeping
}

func (p tryPage) searchBox() searchBox { return searchBox{Session: p.Form.Get("session")} }

// InForce returns the value that a setting had in the try, for a field that is left empty.
func (p tryPage) InForce(name, otherwise string) string {
	if p.View != nil {
		for _, s := range p.View.InForce() {
			if s.Name == name {
				return strings.TrimSuffix(s.Value, "%")
			}
		}
	}
	return otherwise
}

// try takes its form by POST, as a task may be too long for an address, and sends the visitor on to one if it is not.
func (i *inspector) try(r *http.Request) (any, error) {
	base, err := i.baseOf(r)
	if err != nil {
		return nil, err
	}
	given := formOf(base)
	page := tryPage{Form: readFields(r.Form, given)}
	if base.At.Seq != 0 {
		page.Base = new(rowOf(base))
	}
	hasText := page.Form.Get("subject")+page.Form.Get("description") != ""
	if r.Method != http.MethodPost && !hasText {
		return page, nil
	}
	page.Address = addressOfTry(base.At.Seq, page.Form, given)
	if len(page.Address) > maxAddressBytes {
		page.Address = ""
	} else if r.Method == http.MethodPost && hasText {
		return nil, redirect(page.Address)
	}
	// The form comes back with the fault, so that what was typed is not lost.
	if err := i.tryForm(r, base, &page); err != nil {
		page.Fault = err.Error()
	}
	return page, nil
}

func (i *inspector) baseOf(r *http.Request) (storedBrief, error) {
	seq, err := seqParameter(r, "brief")
	if err != nil || seq == 0 {
		return storedBrief{Ready: event.Ready{Task: event.Task{ID: trialID}}}, err
	}
	stream, err := i.openStream(r.Context())
	if err != nil {
		return storedBrief{}, err
	}
	return i.briefAt(r.Context(), stream, seq)
}

func (i *inspector) tryForm(r *http.Request, base storedBrief, page *tryPage) error {
	r.Form.Set("session", page.Form.Get("session"))
	session, err := sessionParameter(r)
	if err != nil {
		return err
	}
	task, err := readTask(page.Form, base.Task)
	if err != nil {
		return err
	}
	task.SessionID = session
	question := i.readWhyNot(r, session, task.Scopes)
	page.Keeping = keepingOf(task)
	task.AutoSearch.Explain = new(true)
	task.AutoSearch.WhyNot = question.keys
	ready, err := ask[event.Ready](r.Context(), i, "enrich", session, task)
	if err != nil {
		return err
	}
	view, before := viewOf(session, ready, 0), viewOf(base.Session, base.Ready, base.At.Seq)
	if len(view.Hits)+len(view.Misses) == 0 {
		if counts, err := i.countsOf(r.Context(), session); err == nil && !i.exists(r.Context(), session, counts) {
			return notFound("There is no session %q.", session)
		}
	}
	held := before.heldRows(base.Brief)
	for n, hit := range view.Hits {
		view.Hits[n].New = base.At.Seq != 0 && !slices.ContainsFunc(held, hit.isSameDocument)
	}
	view.answer(question)
	i.addStandings(r.Context(), view.lists()...)
	page.View = &view
	return nil
}

// formOf returns the fields of a stored task. The settings are the task's own, as the worker's would beat a preset.
func formOf(from storedBrief) url.Values {
	form := url.Values{
		"session": {from.Session}, "scopes": {strings.Join(from.Scopes, ",")}, "description": {tidy(scrub.Secrets(from.Description))},
		"subject": {strings.Join(strings.Fields(scrub.Secrets(from.Subject)), " ")}, // a one-line field would run its lines together
	}
	for _, s := range settingsOf(from.AutoSearch) {
		form.Set(s.Name, s.Value)
	}
	return form
}

func tidy(typed string) string { return strings.TrimSpace(strings.ReplaceAll(typed, "\r\n", "\n")) }

// readFields lays a request over the given fields. The threshold is typed as min_percent, and is min_score in an address.
func readFields(request, given url.Values) url.Values {
	form := url.Values{}
	for _, name := range tryFields {
		form.Set(name, given.Get(name))
		if request.Has(name) {
			form.Set(name, tidy(request.Get(name)))
		}
	}
	if request.Has("min_percent") {
		typed := strings.TrimSuffix(tidy(request.Get("min_percent")), "%")
		if percent, err := strconv.ParseFloat(typed, 64); err == nil {
			typed = formatRounded(percent / 100)
		}
		form.Set("min_score", typed)
	}
	if score, err := strconv.ParseFloat(form.Get("min_score"), 64); err == nil {
		form.Set("min_percent", formatPercent(score))
	}
	return form
}

// addressOfTry names only the fields that differ from the given ones, so that a long ticket need not be in it.
func addressOfTry(brief uint64, form, given url.Values) string {
	var query []string
	if brief != 0 {
		query = append(query, "brief="+strconv.FormatUint(brief, 10))
	}
	for _, name := range tryFields {
		if value := form.Get(name); value != given.Get(name) {
			query = append(query, name+"="+url.QueryEscape(value))
		}
	}
	return "/try?" + strings.Join(query, "&")
}

// readTask lays the form over a task, through the worker's own decoding. An empty setting is left to the worker's default.
func readTask(form url.Values, task event.Task) (event.Task, error) {
	commas := func(name string) string { return strings.ReplaceAll(form.Get(name), " ", ",") }
	options := map[string]string{}
	for _, name := range settingNames {
		options[name] = form.Get(name)
	}
	options["kinds"] = commas("kinds")
	body, _ := json.Marshal(map[string]any{"scopes": commas("scopes"), "auto_search": options}) // strings always encode
	var typed event.Task
	if err := typed.UnmarshalJSON(body); err != nil {
		return task, err
	}
	if len(typed.Warnings) > 0 {
		return task, badRequest("%s.", strings.TrimPrefix(typed.Warnings[0].Message, "auto_search."))
	}
	typed.AutoSearch.Enabled = new(true)
	typed.AutoSearch.Exclude = task.AutoSearch.Exclude
	task.AutoSearch = typed.AutoSearch
	task.Scopes = typed.Scopes
	task.Subject = form.Get("subject")
	task.Description = form.Get("description")
	if task.Subject == "" && task.Description == "" {
		return task, badRequest("Give the task a subject or a description.")
	}
	return task, nil
}
