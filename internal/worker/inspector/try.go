package inspector

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// trialID names a task that is typed in. A task never finds its own id, so it must not be a likely one.
	trialID = "inspector-trial"
	// maxAddressBytes is as long an address as the usual proxies take.
	maxAddressBytes = 8000
)

// tryFields lists a try's parameters, in the order of its address.
var tryFields = []string{
	"session", "preset", "min_score", "max_results", "token_budget", "kinds", "path_prefix", "tags", "exclude_tags", "since", "until",
	"exact", "scopes", "subject", "description",
}

type tryPage struct {
	Form url.Values
	// Base is the stored brief whose task is tried again, if any. The form's task keeps its other fields.
	Base  *taskRow
	Fault string
	View  *briefView
	// Address is empty for a try that is too long for one.
	Address string
	Keeping *keeping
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
	asking := briefView{session: session, task: task}
	i.askWhyNot(r, &asking)
	ready, err := i.explain(r.Context(), session, task, asking.WhyNot.Answers)
	if err != nil {
		return err
	}
	view, before := viewOf(session, ready, 0), viewOf(base.Session, base.Ready, base.At.Seq)
	if len(view.Hits)+len(view.Misses) == 0 {
		if counts, err := i.countsOf(r.Context(), session); err == nil && !i.exists(r.Context(), session, counts) {
			return notFound("There is no session %q.", session)
		}
	}
	for n, hit := range view.Hits {
		view.Hits[n].New = base.At.Seq != 0 && before.find(hit) == nil
	}
	view.WhyNot = asking.WhyNot
	i.judge(r.Context(), &view, now(), candidatesOf(session, ready.Brief, reasonHeld))
	page.View, page.Keeping = &view, keepingOf(task.AutoSearch)
	return nil
}

// formOf returns the fields of a stored task. The settings are the task's own, as the worker's would beat a preset.
func formOf(from storedBrief) url.Values {
	form := url.Values{
		"session": {from.Session}, "scopes": {strings.Join(from.Scopes, ",")}, "description": {tidy(from.Description)},
		"subject": {strings.Join(strings.Fields(from.Subject), " ")}, // a one-line field would run its lines together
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
		if form.Set(name, given.Get(name)); request.Has(name) {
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

// readTask lays the form over a task. An empty setting is left to the worker's default.
func readTask(form url.Values, task event.Task) (_ event.Task, err error) {
	list := func(name string) (items []string) {
		for item := range strings.SplitSeq(form.Get(name), ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items
	}
	words := func(name string) []string { return strings.Fields(strings.Join(list(name), " ")) }
	task.Subject, task.Description, task.Scopes = form.Get("subject"), form.Get("description"), words("scopes")
	if task.Subject == "" && task.Description == "" {
		return task, badRequest("Give the task a subject or a description.")
	}
	o := &task.AutoSearch
	o.Enabled, o.Preset, o.Kinds, o.PathPrefix = new(true), form.Get("preset"), words("kinds"), form.Get("path_prefix")
	o.Tags, o.ExcludeTags, o.Since, o.Until = list("tags"), list("exclude_tags"), event.Moment(form.Get("since")), event.Moment(form.Get("until"))
	for _, moment := range []event.Moment{o.Since, o.Until} {
		if _, _, err := moment.Span(time.Now()); moment != "" && err != nil {
			return task, badRequest("since and until must be a date, a time or an age such as 30d, not %.40q.", moment)
		}
	}
	if o.Exact = nil; form.Get("exact") != "" {
		o.Exact = new(form.Get("exact") != "false")
	}
	if o.MaxResults, err = readCount("max_results", form.Get("max_results")); err != nil {
		return task, err
	}
	if o.TokenBudget, err = readCount("token_budget", form.Get("token_budget")); err != nil {
		return task, err
	}
	o.MinScore, err = readScore(form.Get("min_score"))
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
	return nil, badRequest("min_score must be from 0 to 1, which is 100%%, not %.40q.", text)
}
