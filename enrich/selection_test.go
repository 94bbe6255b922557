package enrich_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	topic = "webhook backoff jitter"
	story = "Webhook backoff needs jitter, or every sender wakes in the same second and the partner's gateway sheds the whole burst again"
)

func TestSelection(t *testing.T) {
	var copies, queued []event.Input
	for i := range 150 {
		copies = append(copies, note(fmt.Sprint("copy", i), story))
		queued = append(queued, event.Task{ID: fmt.Sprint("t", i), Subject: topic + " " + filler(i, 3)})
	}
	weak := note("weak", "jitter "+filler(900, 40))
	finished := []event.Input{event.Task{ID: "old", Subject: "Tune it", Description: story}, event.Result{TaskID: "old", Output: "Capped at one minute."}}

	for name, c := range map[string]struct {
		stored []event.Input
		task   event.Task
		want   string // the kinds of the hits
	}{
		"not itself":               {stored: []event.Input{event.Task{ID: "me", Subject: topic}, event.Result{TaskID: "me", Output: story}}},
		"copies do not starve":     {stored: append(copies, weak), want: "knowledge knowledge"},
		"copies in another form":   {stored: []event.Input{note("a", story), note("b", "**"+strings.ToUpper(strings.ReplaceAll(story, " ", "\n"))+"**")}, want: "knowledge"},
		"long facts that differ":   {stored: []event.Input{note("a", story+" at 10:41"), note("b", story+" at 11:07")}, want: "knowledge knowledge"},
		"short facts that differ":  {stored: []event.Input{note("a", "Webhook backoff is 5 s"), note("b", "Webhook backoff is 9 s")}, want: "knowledge knowledge"},
		"a negation in Chinese":    {stored: []event.Input{note("a", "webhook 重试需要加入随机抖动，否则所有发送方会同时醒来"), note("b", "webhook 重试不需要加入随机抖动，否则所有发送方会同时醒来")}, want: "knowledge knowledge"},
		"two unfinished at most":   {stored: append(queued, weak), want: "task task knowledge"},
		"a result for its task":    {stored: finished, want: "result"},
		"a task when asked for":    {stored: finished, task: event.Task{AutoSearch: event.Options{Kinds: []string{"task"}}}, want: "task"},
		"not a task and a result":  {stored: []event.Input{event.Task{ID: "old", Subject: topic}, event.Result{TaskID: "old", Output: story}}, want: "result"},
		"not a dependency":         {stored: finished, task: event.Task{DependsOn: []string{"old"}}},
		"not a dependency's copy":  {stored: []event.Input{note("a", story), event.Result{TaskID: "dep", Output: story}}, task: event.Task{DependsOn: []string{"dep"}}},
		"not an excluded result":   {stored: finished, task: event.Task{AutoSearch: event.Options{Exclude: []event.Key{{Kind: "result", ID: "old"}}}}},
		"not the caller's text":    {stored: []event.Input{note("a", story)}, task: event.Task{Context: []event.ContextDocument{{Content: filler(1, 200) + "\n" + story + "\n" + filler(2, 200)}}}},
		"not a restored turn":      {stored: []event.Input{segment("seg", "", "Why?", story), event.Knowledge{ID: "m", Kind: "message", Content: story}}},
		"never a segment":          {stored: []event.Input{segment("seg", "", "jitter"), weak}, task: event.Task{AutoSearch: event.Options{Kinds: []string{"segment"}}}},
		"short results that agree": {stored: []event.Input{event.Result{TaskID: "a", Subject: "Webhook jitter", Output: "done"}, event.Result{TaskID: "b", Subject: "Webhook backoff", Output: "done"}}, want: "result result"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.stored...)
			c.task.Subject, c.task.AutoSearch.MinScore = topic, new(0.0)
			for _, explain := range []bool{false, true} {
				c.task.AutoSearch.Explain = &explain
				var kinds []string
				for _, hit := range w.brief(c.task).Hits {
					kinds = append(kinds, hit.Kind)
				}
				same(t, fmt.Sprint("explain ", explain), strings.Join(kinds, " "), c.want)
			}
		})
	}
}

func TestManyResultsInALargeBudget(t *testing.T) {
	w := newWorld(t)
	for i := range 40 {
		w.add(own, note(fmt.Sprint(i), topic+" "+filler(i, 150)))
	}
	brief := w.brief(event.Task{Subject: topic, AutoSearch: event.Options{MaxResults: new(30), MinScore: new(0.0), TokenBudget: new(60000)}})
	same(t, "hits", len(brief.Hits), 30)
	same(t, "warnings", codes(brief.Warnings), "")
}

func TestExactHitsAreAdded(t *testing.T) {
	w := newWorld(t, note("story", story+" E7100"))
	recent := "still E7100"
	for i := range 5 {
		w.add(own, note(fmt.Sprint("log", i), fmt.Sprintf("E710%d %s", i+1, filler(i, 30))))
		recent += fmt.Sprintf(" E710%d", i+1)
	}
	brief := w.brief(event.Task{Subject: topic, Recent: []string{recent}, AutoSearch: event.Options{MaxResults: new(1)}})
	var vias []string
	for _, hit := range brief.Hits {
		vias = append(vias, hit.Via)
	}
	same(t, "vias", strings.Join(vias, " "), "keyword exact exact exact")
	same(t, "places of the ranked hit", strings.Count(ids(brief.Hits), "story"), 1)
}

func TestChunksOfOneFileAreSeparateHits(t *testing.T) {
	first := match("code", "a.go", 0.9, search.Excerpt{Text: filler(1, 20), StartLine: 1, EndLine: 9})
	second := match("code", "a.go", 0.8, search.Excerpt{Text: filler(2, 20), StartLine: 10, EndLine: 19})
	sessions := newWorld(t).scripted(search.Found{Ranked: []search.Match{first, second}, Exact: []search.Match{second}})
	same(t, "hits", ids(briefWith(t, enrich.Config{}, sessions, event.Task{Subject: topic}).Hits), "a.go a.go")
}

func TestExplainGivesEachNearMissItsReason(t *testing.T) {
	found := search.Found{Ranked: []search.Match{
		match("knowledge", "best", 0.9, search.Excerpt{Text: story, Matched: []string{"jitter"}}),
		match("knowledge", "copy", 0.9, search.Excerpt{Text: story}),
		match("knowledge", "mine", 0.8, search.Excerpt{Text: filler(1, 9)}),
		match("knowledge", "second", 0.7, search.Excerpt{Text: filler(2, 9)}),
		match("knowledge", "third", 0.6, search.Excerpt{Text: filler(3, 9)}),
		match("knowledge", "exact", 0.2, search.Excerpt{Text: filler(4, 9)}),
		match("knowledge", "weak", 0.1, search.Excerpt{Text: filler(5, 9)}),
	}}
	found.Exact = found.Ranked[5:6]
	brief := briefWith(t, enrich.Config{}, newWorld(t).scripted(found), event.Task{
		Subject: topic, Context: []event.ContextDocument{{Content: filler(1, 9)}}, AutoSearch: event.Options{Explain: new(true), MaxResults: new(2)},
	})
	var reasons []string
	for _, miss := range brief.Dropped {
		reasons = append(reasons, miss.ID+":"+miss.Reason)
	}
	same(t, "hits", ids(brief.Hits), "best second exact")
	same(t, "dropped", strings.Join(reasons, " "), "copy:duplicate mine:in_context third:max_results weak:min_score")
	same(t, "matched", fmt.Sprint(brief.Hits[0].Matched), "[jitter]")
}

func TestScopes(t *testing.T) {
	w := newWorld(t, note("policy", "Ours has nothing on the matter."), note("local", topic+" "+filler(1, 20))).
		add("shared-team", note("policy", topic+" "+filler(2, 5)), note("story", story)).
		add("private", note("private", topic))
	brief := w.brief(event.Task{Subject: topic, Scopes: []string{"shared-team", "private", "shared-a.b", "shared-team", "shared-empty"}, AutoSearch: anyScore()})
	same(t, "hits", sorted(ids(brief.Hits)), "local story")
	for _, hit := range brief.Hits {
		same(t, "scope of "+hit.ID, hit.Scope == "shared-team", hit.ID == "story")
	}
	same(t, "best first", brief.Hits[0].Score >= brief.Hits[1].Score, true)
	same(t, "warnings", codes(brief.Warnings), "invalid_scope")
	same(t, "degraded", brief.Degraded, false)

	var many []string
	for i := range 40 {
		many = append(many, fmt.Sprint("shared-", i))
	}
	same(t, "too many", codes(w.brief(event.Task{Subject: topic, Scopes: many}).Warnings), "over_limit")
}

func TestNoSecretIsInjected(t *testing.T) {
	token := "ghp" + "_" + "Zq7Lw2Xe9Rt4Yu1Io8" + "Pa5Sd3Fg6Hj0Kl2Cv7"
	w := newWorld(t,
		event.Knowledge{ID: "https://ci:" + token + "@host/doc", Kind: "knowledge", Content: story + " " + token},
		event.Result{TaskID: "dep", Subject: token, Status: "denied " + token, Error: token},
		segment(token, topic+" "+token, token),
	)
	brief := w.brief(event.Task{
		Subject: topic, Description: "Log in with " + token, DependsOn: []string{"dep"}, Scopes: []string{token},
		Warnings: []event.Warning{{Code: "x", Message: token}}, AutoSearch: event.Options{MinScore: new(0.0), Explain: new(true), Sections: new(true)},
	})
	holds(t, brief.Prompt, "Log in with "+token)
	brief.Prompt = ""
	encoded, _ := json.Marshal(brief)
	lacks(t, strings.ToLower(string(encoded)), strings.ToLower(token))
	same(t, "parts", len(brief.Sections), 3)
	lacks(t, strings.Join(brief.Keywords, " "), "redacted")
}

func TestCodeHasPlacesOfItsOwn(t *testing.T) {
	var found search.Found
	for i := range 20 {
		m := match([]string{"code", "code", "context", "result"}[i%4], fmt.Sprint(i), 0.9-float64(i)/100, search.Excerpt{Text: filler(i, 9)})
		m.Manual = m.Kind == "context"
		found.Ranked = append(found.Ranked, m)
	}
	sessions := newWorld(t).scripted(found)
	for _, c := range []struct {
		worker, task event.Options
		want         string
	}{
		{want: "0 1 2 3 4 6 7 11"},
		{task: event.Options{MaxResults: new(5)}, want: "0 1 2 3 4"},
		{task: event.Options{Preset: "default"}, want: "0 1 2 3 4"},
		{worker: event.Options{MaxResults: new(2)}, want: "0 1"},
	} {
		same(t, "hits", ids(briefWith(t, enrich.Config{Defaults: c.worker}, sessions, event.Task{Subject: topic, AutoSearch: c.task}).Hits), c.want)
	}
}

func TestExactCanBeTurnedOff(t *testing.T) {
	w := newWorld(t, note("log", "E7100 "+filler(1, 30)))
	task := event.Task{Subject: topic, Recent: []string{"still E7100"}, AutoSearch: anyScore()}
	same(t, "hits", ids(w.brief(task).Hits), "log")
	task.AutoSearch.Exact = new(false)
	same(t, "hits", ids(w.brief(task).Hits), "")
}

func TestADocumentIsDatedByItsWritersDay(t *testing.T) {
	morning := time.Date(2026, 3, 5, 8, 10, 0, 0, time.FixedZone("", 9*60*60))
	evening := time.Date(2026, 3, 1, 22, 0, 0, 0, time.FixedZone("", -8*60*60))
	w := newWorld(t, event.Knowledge{ID: "note", Title: topic, Content: "It holds today.", Time: morning},
		event.Result{TaskID: "old", Subject: topic, Output: story, Time: evening})
	holds(t, w.brief(event.Task{Subject: topic, AutoSearch: anyScore()}).Context, "> Date: 2026-03-05\n", "> Date: 2026-03-01\n")
}

func TestAResultShowsItsDateFilesAndTask(t *testing.T) {
	files := []string{"README.md"}
	for i := range 12 {
		files = append(files, fmt.Sprintf("hooks/%d.go", i))
	}
	w := newWorld(t, event.Result{TaskID: "old", Subject: topic, Description: story, Files: files, Time: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)})
	brief := w.brief(event.Task{Subject: topic})
	holds(t, brief.Context, "> Date: 2025-03-01\n> Files: hooks/0.go, ", "hooks/11.go, and 1 more\n> Task: "+story)
	same(t, "time", brief.Hits[0].Time.Year(), 2025)
	holds(t, w.brief(event.Task{Subject: "Go on", DependsOn: []string{"old"}}).Context, "hooks/0.go", story)
}
