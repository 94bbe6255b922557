package index

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// board is a session with the golden set's notes, and one finished task.
func board(t *testing.T) session {
	s := newSession(t)
	for _, document := range readGolden(t).Documents {
		s.apply(document)
	}
	s.apply(
		event.Task{ID: "charts", Subject: "Draw Sankey diagrams on the dashboard", Description: "Show where a month's money went, with the plotting library that the reports use."},
		event.Result{TaskID: "charts", Output: "The dashboard now renders Sankey diagrams. The library is bundled with the page.", Files: []string{"web/flow.ts"}},
	)
	return s
}

var longTicket = search.Query{
	Subject: "Load the Sankey library lazily",
	Body: `First paint takes four seconds on a phone, and the profile shows that most of it goes to parsing scripts which the
		visitor may never need. Split the bundle, and fetch the heavy chunk only once a diagram scrolls into view. Keep a placeholder
		of the same height so that nothing jumps, respect the preference for reduced motion, and add a size budget to the pipeline.`,
	MinScore: defaultMinScore,
}

func TestALongTicketFindsTheTaskThatItBuildsOn(t *testing.T) {
	found := board(t).search(longTicket).Ranked
	wantIDs(t, found, "charts")
	equal(t, found[0].Kind, event.KindResult)
}

func TestSignalsAddUpToTheScore(t *testing.T) {
	query := longTicket
	query.MinScore, query.Body, query.ExactLimit = 0, query.Body+" E0502", 3
	query.Signals = true
	s := board(t)
	s.apply(code("web/flow.ts", strings.Repeat(function("sankey", "library()"), 3)), note("trace", "E0502"))
	found := s.search(query)
	equal(t, len(found.Exact), 1)
	for _, match := range append(found.Ranked, found.Exact...) {
		var logOdds float64
		for _, signal := range match.Signals {
			logOdds += signal.Effect
		}
		if score := 1 / (1 + math.Exp(-logOdds)); math.Abs(score-match.Score) > 1e-6 {
			t.Errorf("%s scores %v, and its signals give %v", match.ID, match.Score, score)
		}
	}
}

func TestSmallTalkFindsNothing(t *testing.T) {
	s := board(t)
	s.apply(note("a", "Continue after an error"), note("b", "Yes, the next one looks good; go ahead"), note("c", "계속 진행합니다"))
	for _, prompt := range []string{"continue", "Yes!", "looks good, go ahead", "do the next one", "계속"} {
		wantIDs(t, s.search(search.Query{Subject: prompt, MinScore: defaultMinScore}).Ranked)
	}
	wantIDs(t, s.search(search.Query{Subject: "continue", Deliberate: true, MinScore: defaultMinScore}).Ranked, "a")
}

func TestAFormIsNoTopic(t *testing.T) {
	report := func(version int, steps string) string {
		return fmt.Sprintf("Browser: Lynxfire/%d.0 (Haiku; riscv)\n\nWhat did you attempt?\n%s\n\n- [x] I searched the tracker for duplicates", version, steps)
	}
	s := board(t)
	for i, steps := range []string{"Tabs flicker", "Bookmarks vanish", "Zoom resets", "Fonts blur"} {
		s.apply(event.Task{ID: steps, Subject: steps, Description: report(i, steps)}, event.Result{TaskID: steps})
	}
	wantIDs(t, s.search(search.Query{Subject: "Video stutters", Body: report(9, "Video stutters"), MinScore: defaultMinScore}).Ranked)
	wantIDs(t, s.search(search.Query{Subject: "Zoom resets again", Body: report(9, "It resets"), MinScore: defaultMinScore}).Ranked, "Zoom resets")
}

func TestATaskAndItsResultAreOnePieceOfWork(t *testing.T) {
	s := newSession(t, event.Task{ID: "t", Subject: "Tidy up", Description: "Prune the orchard"}, event.Result{TaskID: "t"})
	for _, step := range []struct {
		then  event.Input
		kinds []string
		want  string
	}{
		{want: "result: Prune the orchard"},
		{kinds: []string{event.KindTask}, want: "task: Prune the orchard"},
		{then: event.Task{ID: "t", Subject: "Tidy up", Description: "Water the orchard"}, want: "result: Water the orchard"},
		{then: event.Forget{Kind: event.KindResult, ID: "t"}, want: "task: Water the orchard"},
		{then: event.Result{TaskID: "t", Description: "Fence the orchard"}, want: "result: Fence the orchard"},
		{then: event.Forget{Kind: event.KindTask, ID: "t"}, want: "result: Fence the orchard"},
	} {
		s.apply(step.then)
		found := s.search(search.Query{Subject: "orchard", Kinds: step.kinds}).Ranked
		equal(t, len(found), 1)
		e := s.excerpt(found[0])
		equal(t, found[0].Kind+": "+e.Task+e.Text, step.want)
	}
}

func TestASourceTreeLeavesHistoryAlone(t *testing.T) {
	s, query := board(t), longTicket
	query.CodeLimit, query.Kinds = 3, []string{event.KindResult, event.KindKnowledge}
	before := describe(s.search(query).Ranked)
	for i := range 20 {
		guide := code(fmt.Sprintf("docs/%d.md", i), "# Sankey library\nThe dashboard loads it.")
		guide.Kind = event.KindContext
		s.apply(guide, code(fmt.Sprintf("web/%d.ts", i), function("sankey", "library()")))
	}
	equal(t, describe(s.search(query).Ranked), before)
}

func TestWhatSimilarTasksChangedLiftsAFile(t *testing.T) {
	s, query := board(t), longTicket
	query.MinScore, query.CodeLimit = 0, 5
	for _, path := range []string{"web/flow.ts", "web/twin.ts"} {
		s.apply(code(path, function("render", "diagram()")))
	}
	s.apply(code("web/wordless.ts", "x()"))
	files := func() (ids []string) {
		for _, match := range s.search(query).Ranked {
			if match.Kind == event.KindCode {
				ids = append(ids, match.ID)
			}
		}
		return ids
	}
	equal(t, fmt.Sprint(files()), "[web/flow.ts web/twin.ts]")
	s.apply(event.Result{TaskID: "charts", Files: []string{`C:\repo\web\twin.ts`, "./web/wordless.ts"}})
	equal(t, files()[0], "web/twin.ts")
	equal(t, slices.Contains(files(), "web/wordless.ts"), true)
}

func TestTextInJSONEscapesIsFound(t *testing.T) {
	const content = `log {"out": "disks checked\nquota exceeded", "reply": "{\"why\": \"\\uc778\\uc99d\\uc11c\"}"} in C:\new\table`
	s := newSession(t, note("x", content))
	for _, subject := range []string{"quota", "인증서", "table"} {
		s.finds(subject, "x")
	}
	equal(t, strings.Contains(s.excerpt(s.search(search.Query{Subject: "quota"}).Ranked[0]).Text, "checked\nquota"), true)
	equal(t, s.get("", "x").Content, content)
}
