package enrich_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestABriefRecordsWhatItHolds(t *testing.T) {
	w := newWorld(t,
		event.Result{TaskID: "t", Status: "failed", Output: "The ladder broke", Attempt: 1},
		event.Result{TaskID: "shears", Output: "Bought shears"},
		event.Knowledge{ID: "pruning", Content: "Prune climbing roses in March."},
		event.Knowledge{ID: "pruning", Part: 2, Content: "Burn the cuttings."},
	)
	task := event.Task{ID: "t", Subject: "Prune the climbing roses", Attempt: 2, DependsOn: []string{"shears", "late"}}
	brief := w.brief(task)
	var got []string
	for _, hit := range slices.Concat(brief.Hits, brief.Results) {
		got = append(got, fmt.Sprint(hit.ID, " ", hit.Via, " ", hit.Seq, " ", hit.Failed))
	}
	if want := []string{"pruning keyword 4 false", "shears dependency 2 false", "t attempt 1 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if o := brief.Options; *o.TokenBudget != 4000 || *o.MinScore != 0.3 || o.MaxResults != nil {
		t.Errorf("the options are %+v", o)
	}

	task.AutoSearch = event.Options{TokenBudget: new(1), Preset: "high_recall"}
	if brief = w.brief(task); brief.Results != nil || *brief.Options.TokenBudget != 1 || *brief.Options.MaxResults != 10 {
		t.Errorf("without room, it records %+v under %+v", brief.Results, brief.Options)
	}
}

func TestWhyNotAnswersForAnyDocument(t *testing.T) {
	const rule = "Prune climbing roses in March"
	w := newWorld(t,
		event.Knowledge{ID: "old", Content: rule + " with a saw."},
		event.Knowledge{ID: "new", Content: rule + " with shears.", Supersedes: []event.Key{{ID: "old"}}},
		event.Knowledge{ID: "expired", Content: rule + " this year.", Expires: time.Unix(1, 0)},
		event.Knowledge{ID: "tagged", Content: rule + " at the office.", Tags: []string{"work"}},
		event.Knowledge{ID: "weak", Content: "Potash suits tomatoes, dahlias, beans, leeks, onions, apples, plums and roses alike."},
		event.Knowledge{ID: "unrelated", Content: "The shed is green."},
		event.Knowledge{ID: "shed.go", Kind: event.KindCode, Content: "package shed"},
		event.Knowledge{ID: "talk", Kind: event.KindSegment, Summary: "Paint"},
		event.Task{ID: "done", Subject: "Buy shears"}, event.Result{TaskID: "done", Output: "Bought"},
	)
	for n := range 60 { // more than there are candidates or near misses
		w.add(own, event.Knowledge{ID: fmt.Sprint("bed-", n), Content: fmt.Sprint(rule, " in bed ", n, strings.Repeat(" soon", n%3))})
	}
	task := event.Task{ID: "t", Subject: "Prune the climbing roses with shears", DependsOn: []string{"done"}}
	task.AutoSearch = event.Options{ExcludeTags: []string{"work"}, MaxResults: new(1), MinScore: new(0.02)}
	plain := w.brief(task)
	want := map[string]string{
		"knowledge old": "superseded", "knowledge expired": "expired", "knowledge tagged": "exclude_tags", "knowledge weak": "min_score",
		"knowledge unrelated": "few_words", "code shed.go": "few_words", "segment talk": "few_words", "knowledge bed-2": "max_results",
		"task done": "has_result", "result done": "in_context", "knowledge new": "", "knowledge absent": "",
	}
	for name := range want {
		task.AutoSearch.WhyNot = append(task.AutoSearch.WhyNot, event.Key{ID: strings.Fields(name)[1]})
	}
	asked := w.brief(task)
	if asked.Context != plain.Context || asked.Degraded {
		t.Errorf("asking changed the brief from %q to %q, with %v", plain.Context, asked.Context, asked.Warnings)
	}
	got := map[string]string{}
	for _, miss := range asked.Dropped {
		got[miss.Kind+" "+miss.ID] += miss.Reason
		if miss.ID == "weak" && (miss.Score <= 0 || len(miss.Signals) == 0 || !slices.Equal(miss.Matched, []string{"roses"})) {
			t.Errorf("a weak match is not explained: %+v", miss)
		}
	}
	for name, reason := range want {
		if got[name] != reason {
			t.Errorf("%s: got %q, want %q", name, got[name], reason)
		}
	}
}

func TestWhyNotHasTheReasonOfThePartThatDecided(t *testing.T) {
	long := strings.Repeat("Prune climbing roses with care. ", 400)
	w := newWorld(t,
		event.Knowledge{ID: "long-rule", Pinned: true, Content: "Mind the thorns. " + strings.Repeat("Wear boots. ", 900)},
		event.Knowledge{ID: "longer-rule", Pinned: true, Content: strings.Repeat("Wear a hat. ", 900)},
		event.Knowledge{ID: "copied-rule", Pinned: true, Content: "Always wear gloves in the garden."},
		event.Knowledge{ID: "rule", Pinned: true, Content: "Always wear gloves in the garden."},
		event.Knowledge{ID: "tagged-rule", Pinned: true, Content: "Prune roses at work.", Tags: []string{"work"}},
		event.Knowledge{ID: "tagged-talk", Kind: event.KindSegment, Summary: "How to prune climbing roses", Tags: []string{"work"}},
		event.Knowledge{ID: "talk", Kind: event.KindSegment, Summary: "When to prune climbing roses"},
		event.Knowledge{ID: "note", Content: "Prune climbing roses in March."},
		event.Result{TaskID: "done", Output: long},
		event.Task{ID: "t", Subject: "Prune the climbing roses"},
	)
	w.add("shared-x", event.Knowledge{ID: "far-talk", Kind: event.KindSegment, Summary: "Who is to prune climbing roses"})
	for _, c := range []struct {
		options event.Options
		want    map[string]string
	}{
		{event.Options{ExcludeTags: []string{"work"}, Kinds: []string{event.KindCode}}, map[string]string{
			"tagged-rule": "exclude_tags", "tagged-talk": "exclude_tags", "long-rule": "pinned_limit", "copied-rule": "duplicate",
			"far-talk": "scope_segment", "t": "own_task", "note": "kinds", "rule": "",
		}},
		{event.Options{TokenBudget: new(1)}, map[string]string{"done": "token_budget", "talk": "token_budget", "rule": "pinned_limit"}},
		{event.Options{Enabled: new(false)}, map[string]string{"note": "enabled", "talk": "enabled", "long-rule": "pinned_limit", "rule": ""}},
		{event.Options{Kinds: []string{event.KindSegment}}, map[string]string{"note": "kinds"}},
	} {
		task := event.Task{ID: "t", Subject: "Prune the climbing roses", DependsOn: []string{"done"}, Scopes: []string{"shared-x"}, AutoSearch: c.options}
		plain := w.brief(task)
		for id := range c.want {
			task.AutoSearch.WhyNot = append(task.AutoSearch.WhyNot, event.Key{ID: id})
		}
		asked := w.brief(task)
		if asked.Prompt != plain.Prompt {
			t.Errorf("asking changed the prompt from %q to %q", plain.Prompt, asked.Prompt)
		}
		got := map[string]string{}
		for _, miss := range asked.Dropped {
			got[miss.ID] += miss.Reason
		}
		for id, reason := range c.want {
			if got[id] != reason {
				t.Errorf("%s: got %q, want %q", id, got[id], reason)
			}
		}
	}
}
