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

func TestATaskWithoutASubjectFindsNothing(t *testing.T) {
	s := board(t)
	s.apply(note("a", "Continue after an error"), note("b", "The next one looks good to the reviewers"), note("c", "오류가 나도 업로드는 계속 진행합니다"),
		note("d", "上传会从断点继续。"), code("db/transaction.py", "def commit(self):\n    push()\n"))
	for i, subject := range []string{"initial commit", "Rename a variable of the parser", "Исправлены тесты корзины", "修复测试", "Fehler im Warenkorb behoben"} {
		s.apply(event.Result{TaskID: fmt.Sprint(i), Subject: subject})
	}
	findNothing := func(prompts ...string) {
		for _, prompt := range prompts {
			if found := s.search(search.Query{Subject: prompt, MinScore: defaultMinScore}).Ranked; len(found) > 0 {
				t.Errorf("%q finds %q", prompt, idsOf(found))
			}
		}
	}
	findNothing("continue", "Yes!", "do the next one", "commit it", "继续吧")
	wantIDs(t, s.search(search.Query{Subject: "continue", Deliberate: true, MinScore: defaultMinScore}).Ranked, "a")

	// It takes a longer history to show that these words are not the project's own.
	prose := newProse(1)
	for i := range 500 {
		s.apply(event.Result{TaskID: fmt.Sprint("later", i), Subject: prose.words(4), Output: prose.words(20)})
	}
	findNothing("looks good, go ahead", "rename that variable", "계속", "修复一下测试", "исправь тесты", "Fehler beheben")
}

func TestAFewPlainWordsFindWhatHasThemAll(t *testing.T) {
	s := board(t)
	s.apply(event.Result{TaskID: "letter", Subject: "Print the cover letter of each parcel"})
	wantIDs(t, s.search(search.Query{Subject: "Cover letter", MinScore: defaultMinScore}).Ranked, "letter")

	filler := strings.Repeat("compiling module\n", 5000)
	s = newSession(t, note("log", filler+"the linker has no swap left\n"+filler))
	wantIDs(t, s.search(search.Query{Subject: "linker needs swap", MinScore: defaultMinScore}).Ranked, "log")
}

func TestANameAloneFindsTheOneResultThatHasIt(t *testing.T) {
	s, prose := newSession(t, note("log", strings.Repeat("compiling module\n", 30_000))), newProse(1)
	for i := range 500 {
		s.apply(event.Result{TaskID: fmt.Sprint(i), Subject: prose.words(4), Output: prose.words(20)})
	}
	for _, name := range []string{"invoices", "Elasticsearch", "qcjcvqhgknqk"} {
		s.apply(event.Result{TaskID: "about-" + name[:3], Output: "The nightly backups of the " + name + " have moved to another bucket"})
		wantIDs(t, s.search(search.Query{Subject: name, MinScore: defaultMinScore}).Ranked, "about-"+name[:3])
	}
}

func TestAProjectsOwnWordsMakeASubject(t *testing.T) {
	s, prose := newSession(t), newProse(1)
	for i := range 300 {
		s.apply(event.Result{TaskID: fmt.Sprint(i), Subject: prose.words(4), Output: prose.words(20)})
	}
	hasSubject := func() bool {
		signals := s.search(search.Query{Subject: "rebase the branch", Signals: true}).Ranked[0].Signals
		return signals[len(signals)-1].Name != "no_subject"
	}
	s.apply(event.Result{TaskID: "once", Subject: "Rebase the branch"})
	equal(t, hasSubject(), false)
	for i := range 30 { // as a client for git would have
		s.apply(event.Result{TaskID: fmt.Sprint("git", i), Subject: "Rebase a branch of " + prose.words(3)})
	}
	equal(t, hasSubject(), true)
}

func TestTasksOfATemplateAreToldApartByWhatWasFilledIn(t *testing.T) {
	const steps = " Work in batches, watch the replicas, and stop at once if they lag. Report how many rows were touched."
	for _, test := range []struct {
		subject, body string
		things        []string
	}{
		{"Review and merge pull request %s", "Read every thread of %s, and merge once the checks are green.", strings.Fields("4100 4107 4114 4121 4391")},
		{"Add type hints to %s", "Annotate each function in %s.", strings.Fields("tax/rates.py mail/digest.py cart/basket.py auth/tokens.py gifts/wrap.py")},
		{"Backfill the table %s", "The table %s lacks its tenant." + steps, strings.Fields("orders invoices parcels coupons refunds")},
		{"合并请求 %s 的评审", "请评审 %s。阅读所有讨论，通过检查之后再合并。", strings.Fields("4100 4107 4114 4121 4391")},
	} {
		s := newSession(t)
		for _, thing := range test.things[:4] {
			s.apply(event.Task{ID: "t" + thing, Subject: fmt.Sprintf(test.subject, thing), Description: fmt.Sprintf(test.body, thing)}, event.Result{TaskID: "t" + thing, Output: "Done."})
		}
		find := func(thing string) []search.Match {
			return s.search(search.Query{Subject: fmt.Sprintf(test.subject, thing), Body: fmt.Sprintf(test.body, thing), MinScore: defaultMinScore}).Ranked
		}
		wantIDs(t, find(test.things[4]))
		wantIDs(t, find(test.things[1]), "t"+test.things[1])
	}
}

func TestATaskThatRecursFindsItsEarlierRuns(t *testing.T) {
	const body = "Rotate the signing keys of the gateway. Keep the old key for a day."
	for _, subject := range []string{"Rotate the signing keys", ""} {
		s := board(t)
		for i := range 4 {
			s.apply(event.Task{ID: fmt.Sprint(i), Subject: subject, Description: body}, event.Result{TaskID: fmt.Sprint(i), Output: "Done."})
		}
		wantIDs(t, s.search(search.Query{Subject: subject, Body: body, MinScore: defaultMinScore}).Ranked, "3", "2", "1", "0")
	}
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
	query.Kinds, query.PathPrefix, query.Deliberate = []string{event.KindCode}, "web/", true // as codebase_search asks
	s.apply(code("web/flow.ts", function("render", "diagram()")))
	equal(t, files()[0], "web/twin.ts")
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
