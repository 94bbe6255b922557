package enrich_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

var errBroken = errors.New("the disk is on fire")

// faulty is a real index that meets a fault at one step.
type faulty struct {
	search.Searcher
	step  string
	fault func(context.Context) error
}

func (f faulty) at(ctx context.Context, step string) error {
	if step != f.step {
		return nil
	}
	return f.fault(ctx)
}

func (f faulty) Search(ctx context.Context, query search.Query) (search.Found, error) {
	if err := f.at(ctx, "search"); err != nil {
		return search.Found{}, err
	}
	return f.Searcher.Search(ctx, query)
}

func (f faulty) Excerpt(ctx context.Context, match search.Match) (search.Excerpt, error) {
	if err := f.at(ctx, "excerpt"); err != nil {
		return search.Excerpt{}, err
	}
	return f.Searcher.Excerpt(ctx, match)
}

func (f faulty) Pinned(ctx context.Context, query search.Query) ([]search.Pinned, error) {
	if err := f.at(ctx, "pinned"); err != nil {
		return nil, err
	}
	return f.Searcher.Pinned(ctx, query)
}

func (f faulty) Failures(ctx context.Context, taskID string) ([]event.Document, error) {
	if err := f.at(ctx, "failures"); err != nil {
		return nil, err
	}
	return f.Searcher.Failures(ctx, taskID)
}

func (f faulty) Get(ctx context.Context, key event.Key) (event.Document, error) {
	if err := f.at(ctx, "get"); err != nil {
		return event.Document{}, err
	}
	return f.Searcher.Get(ctx, key)
}

// breaking gives one session a fault.
func (w *world) breaking(session, step string, fault func(context.Context) error) enrich.Sessions {
	return func(ctx context.Context, id string) (search.Searcher, error) {
		if id != session {
			return w.index(id), nil
		}
		searcher := faulty{w.index(id), step, fault}
		if err := searcher.at(ctx, "open"); err != nil {
			return nil, err
		}
		return searcher, searcher.at(ctx, "catch up")
	}
}

func TestFaultsDegradeTheBrief(t *testing.T) {
	const scope = "shared-team"
	w := newWorld(t, note("local", story), event.Result{TaskID: "dep", Output: "DEPENDENCY"}, event.Result{TaskID: "me", Attempt: 1, Error: "EARLIER"}).
		add(scope, note("shared", topic+" "+filler(1, 5)))
	task := event.Task{
		Subject: topic, Attempt: 2, DependsOn: []string{"dep"}, Scopes: []string{scope},
		Context: []event.ContextDocument{{Content: "CALLER"}}, AutoSearch: anyScore(),
	}
	faults := map[string]func(context.Context) error{
		"fails":  func(context.Context) error { return errBroken },
		"panics": func(context.Context) error { panic(errBroken) },
		"waits":  func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"hangs":  func(context.Context) error { time.Sleep(time.Hour); return errBroken },
	}
	all := []string{"fails", "panics", "waits", "hangs"}
	for _, c := range []struct {
		session, step string
		faults        []string
		hits          string
		kept          []string
	}{
		{own, "open", all, "", nil},
		{own, "catch up", all, "", nil},
		{own, "get", all, "", []string{"EARLIER"}},
		{own, "search", all, "", []string{"DEPENDENCY", "EARLIER"}},
		{own, "excerpt", all, "", []string{"DEPENDENCY", "EARLIER"}},
		{scope, "open", all, "local", []string{"DEPENDENCY", "EARLIER"}},
		{scope, "catch up", all, "local", []string{"DEPENDENCY", "EARLIER"}},
		{scope, "search", all, "local", []string{"DEPENDENCY", "EARLIER"}},
		{scope, "excerpt", all, "local", []string{"DEPENDENCY", "EARLIER"}},
	} {
		for _, fault := range c.faults {
			t.Run(fmt.Sprint(c.session, " ", c.step, " ", fault), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { // the clock is fake, so nothing here takes time
					start := time.Now()
					brief := briefWith(t, enrich.Config{}, w.breaking(c.session, c.step, faults[fault]), task)
					same(t, "on time", time.Since(start) <= 2*time.Second, true)
					same(t, "degraded", brief.Degraded, true)
					same(t, "hits", ids(brief.Hits), c.hits)
					holds(t, codes(brief.Warnings), map[bool]string{true: "search_timeout", false: "search_failed"}[fault == "waits" || fault == "hangs"])
					holds(t, brief.Context, append(c.kept, "CALLER")...)
					same(t, "missing", len(brief.Missing), 0)
					same(t, "unread", len(brief.Unread) == 0, len(c.kept) == 2)
					holds(t, brief.Prompt, "This prompt is incomplete")
					time.Sleep(2 * time.Hour) // lets what hangs end
				})
			})
		}
	}
}

func TestAPartlyFailedSearchKeepsItsHits(t *testing.T) {
	found := search.Found{
		Ranked:   []search.Match{match("knowledge", "gone", 1, search.Excerpt{}), match("knowledge", "kept", 0.9, search.Excerpt{Text: story})},
		Warnings: []event.Warning{{Code: "semantic_failed", Message: "no model"}},
	}
	found.Ranked[0].Passage = gone
	brief := briefWith(t, enrich.Config{}, newWorld(t).scripted(found), event.Task{Subject: topic, Warnings: []event.Warning{{Code: "decoding"}}})
	same(t, "brief", fmt.Sprint(ids(brief.Hits), " ", brief.Degraded, " ", codes(brief.Warnings)), "kept true decoding semantic_failed")
	holds(t, brief.Prompt, "could not be read: some of the related earlier work.")
}

func TestADegradedPromptNamesWhatItLacksAndNoMore(t *testing.T) {
	const scope = "shared-team"
	w := newWorld(t, note("local", story), event.Result{TaskID: "dep", Output: "DEPENDENCY"})
	full := event.Task{Subject: topic, Attempt: 2, DependsOn: []string{"dep", "later"}, Scopes: []string{scope}}
	plain := event.Task{Subject: topic, AutoSearch: event.Options{Enabled: new(false)}}
	for locale, words := range wording.Locales {
		u := words.Unread
		results := fmt.Sprintf(u.ResultsF, `"dep", "later"`)
		for _, c := range []struct {
			session, step string
			task          event.Task
			lacks         []string
			missing       string
		}{
			{own, "catch up", full, []string{u.Pinned, results, u.Attempts, u.Restored, u.Related}, ""},
			{own, "open", plain, []string{u.Pinned}, ""},
			{own, "pinned", full, []string{u.Pinned}, "later"},
			{own, "failures", full, []string{u.Attempts}, "later"},
			{own, "get", full, []string{results}, ""},
			{own, "search", full, []string{u.Restored, u.Related}, "later"},
			{own, "excerpt", full, []string{u.Related}, "later"},
			{scope, "open", full, []string{fmt.Sprintf(u.ScopesF, `"shared-team"`)}, "later"},
		} {
			t.Run(fmt.Sprint(locale, " ", c.session, " ", c.step), func(t *testing.T) {
				sessions := w.breaking(c.session, c.step, func(context.Context) error { return errBroken })
				brief := briefWith(t, enrich.Config{Locale: locale, Deadline: time.Minute}, sessions, c.task)
				holds(t, brief.Prompt, fmt.Sprintf(u.NoteF, strings.Join(c.lacks, "; ")))
				same(t, "missing", strings.Join(brief.Missing, " "), c.missing)
				same(t, "says what is missing", strings.Contains(brief.Prompt, fmt.Sprintf(words.MissingF, `"later"`)), c.missing != "")
			})
		}
	}
	lacks(t, w.brief(full).Prompt, "incomplete")
}
