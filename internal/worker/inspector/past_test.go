package inspector

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func pageOf(session, task string) string { return address("/brief", "session", session, "task", task) }

func TestADocumentSaysWhichTasksGotWhichVersion(t *testing.T) {
	b := newBed(t, Config{})
	first, second := pruning, pruning
	first.Content += " password=hunter2hunter2"
	second.Content = "Prune climbing roses in October instead."
	b.publish("s", first)
	b.brief("s", event.Task{ID: "old", Subject: "Prune the old climbing roses"})
	b.publish("s", second)
	b.brief("s", event.Task{ID: "new", Subject: "Prune the new climbing roses"})

	b.get(pageOf("s", "new")).part("hits").lacks("changed since").follow("Pruning guide").shows("October").lacks("replaced")
	earlier := b.get(pageOf("s", "old")).part("hits").shows("changed since", "Log-odds", "climbing ").link("Pruning guide")
	page := b.get(earlier).shows("It has changed since", "in March").lacks("October", "hunter2")
	if uses := page.part("uses").text(); !slices.IsSorted([]int{0, strings.Index(uses, "current version"), strings.Index(uses, "the old"), strings.Index(uses, "earlier version")}) {
		t.Errorf("the versions are not told apart: %s", uses)
	}

	b.publish("s", event.Forget{ID: "pruning"})
	b.get(pageOf("s", "old")).part("hits").shows("forgotten since")
	b.get(pageOf("s", "old")+"&why=pruning").part("why").shows("It is in this brief", "forgotten since")
	b.brief("s", event.Task{ID: "last", Subject: "Prune the last climbing roses"})
	b.get(pageOf("s", "last") + "&why=pruning").part("why").shows("It was forgotten")
	b.publish("s", second)
	b.get(earlier).shows("It was forgotten", "October").lacks("in March")
}

func TestADocumentInPartsIsShownWhole(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", event.Knowledge{ID: "log", Part: 1, Content: pruning.Content}, event.Knowledge{ID: "log", Part: 2, Content: " Burn the cuttings."})
	b.brief("s", prune)
	b.get(pageOf("s", prune.ID)).part("hits").lacks("changed since").follow("log").shows("in March", "Burn").lacks("since")
	long := strings.Repeat("Rake. ", 90_000)
	b.publish("s", event.Knowledge{ID: "log", Part: 3, Content: long}, event.Knowledge{ID: "log", Part: 4, Content: long + "The end."})
	b.get(pageOf("s", prune.ID)).part("hits").follow("log").shows("changed since", "in March", "Burn").lacks("Rake").
		follow("Show the current").shows("Part 1 of 2").lacks("The end").part("text").follow("2").part("text").shows("The end")
}

func TestOnlyWhatFittedCountsAsBriefed(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", event.Result{TaskID: "shears", Subject: "Buy shears", Status: "failed", Output: "The shop was shut"}, event.Result{TaskID: "again", Output: "Fine"})
	b.brief("s", event.Task{ID: "roomy", Subject: "Roomy", DependsOn: []string{"shears"}})
	b.brief("s", event.Task{ID: "tight", Subject: "Tight", DependsOn: []string{"shears"}, AutoSearch: event.Options{TokenBudget: new(1)}})
	b.brief("s", event.Task{ID: "near", Subject: "Shop for shears", AutoSearch: event.Options{Explain: new(true), Exact: new(false), MinScore: new(1.0)}})
	b.brief("s", event.Task{ID: "again", Subject: "Second go", Attempt: 2})

	b.get(pageOf("s", "roomy")).part("dependencies").shows("Buy shears", "failed").lacks("succeeded")
	b.get(pageOf("s", "tight")).shows("0 of 1 tokens").part("dependencies").shows("No room left")
	b.get("/document?session=s&kind=result&id=shears").part("uses").shows("Roomy").lacks("Tight", "Shop for")
	b.get("/document?session=s&kind=result&id=again").part("uses").shows("No retained brief")

	reports := must(b.Conn.SubscribeSync("acme.task.forgotten.s"))
	b.publish("s", event.Forget{ID: "shears"})
	var report event.Forgotten
	if err := json.Unmarshal(must(reports.NextMsg(testbed.Patience)).Data, &report); err != nil || !slices.Equal(report.Briefed, []string{"roomy"}) {
		t.Errorf("briefed is %q, with error %v", report.Briefed, err)
	}
}

func TestEachAttemptLeadsToItsOwnResult(t *testing.T) {
	b := newBed(t, Config{})
	b.brief("s", event.Task{ID: "t", Subject: "First go"})
	b.get("/").follow("First go").shows("no result").lacks("its result")
	b.publish("s", event.Result{TaskID: "t", Error: "The ladder broke"})
	b.brief("s", event.Task{ID: "t", Subject: "Second go", Attempt: 2})
	b.get("/").follow("Second go").shows("no result").lacks("its result")
	b.brief("s", event.Task{ID: "t", Subject: "Third go", Attempt: 3})
	b.publish("s", event.Result{TaskID: "t", Output: "All pruned"})
	b.get(b.get("/").follow("Second go").link("its result")).is(http.StatusNotFound).shows("Attempt 2", "no result")
	third := b.get("/").follow("Third go")

	b.get("/").follow("First go").follow("its result").shows("Another result counts now", "The ladder broke").lacks("All pruned")
	third.follow("its result").shows("All pruned").lacks("ladder")
	third.part("attempts").follow("Attempt 1").shows("The ladder broke")
	b.get("/document?session=s&kind=task&id=t").part("task").shows("succeeded", "First go", "Second go")
}

func TestABriefOfAnEarlierReleaseClaimsNothing(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", pruning)
	must(b.Conn.Request("acme.task.ready.s", []byte(`{"id":"t","subject":"Prune roses","depends_on":["d"],
		"brief":{"seq":1,"tokens":608,"hits":[{"id":"pruning","kind":"knowledge","title":"Pruning guide","score":0.8}]}}`), testbed.Patience))
	b.get("/brief?seq=2").shows("608 tokens", "does not record the worker's defaults", "a result that fitted").lacks("changed since")
	b.publish("s", pruning)
	b.get("/brief?seq=2").shows("changed since").follow("Pruning guide").shows("It has changed since", "cannot be shown", "earlier version")
}

func TestTheSameTextAgainIsNoChange(t *testing.T) {
	b := newBed(t, Config{})
	parts := []event.Input{event.Knowledge{ID: "log", Content: "Climbing roses are pruned hard."}, event.Knowledge{ID: "log", Part: 1, Content: " Burn the cuttings."}}
	b.publish("s", append(parts, pruning)...)
	b.brief("s", event.Task{ID: "t", Subject: prune.Subject, AutoSearch: event.Options{MinScore: new(0.0)}})
	b.publish("s", append(parts, pruning)...)
	hits := b.get(pageOf("s", "t")).part("hits").shows("Pruning guide", "log").lacks("changed since")
	hits.follow("Pruning guide").shows("current version").lacks("changed since", "earlier version")

	b.publish("s", event.Knowledge{ID: "log", Content: "Leave them be."}, parts[1])
	b.get(pageOf("s", "t")).part("hits").shows("changed since").follow("log").shows("earlier version").part("text").shows("pruned hard", "Burn")
}

func TestAPresentDefaultIsNotTakenForTheBriefs(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", pruning, feeding)
	b.brief("s", prune)
	config := Config{Conn: b.Conn, Namespace: "acme", Listener: &net.TCPAddr{IP: net.IPv6loopback}}
	config.Replay.Brief = enrich.Config{Defaults: event.Options{Kinds: []string{event.KindCode}}}
	b.pages = must(New(config))
	b.get(pageOf("s", prune.ID)).lacks("cannot show", "Filtered out").part("misses").shows("Feeding guide")
}

func TestWhyNotNamesTheReasonOfTheTime(t *testing.T) {
	b := newBed(t, Config{})
	note := func(id, content string) event.Knowledge { return event.Knowledge{ID: id, Content: content} }
	expired, heir, tagged := note("expired", "Climbing roses, last year"), note("heir", "Leave all alone"), note("tagged", "Prune climbing roses at work")
	expired.Expires, heir.Supersedes, tagged.Tags = time.Unix(1, 0), []event.Key{{ID: "old"}}, []string{"work"}
	rule := event.Knowledge{ID: "rule", Pinned: true, Content: strings.Repeat("Wear gloves. ", 2000)}
	b.publish("s", pruning, feeding, expired, note("old", "Shed paint"), heir, tagged, note("shed", "The shed is green"),
		event.Knowledge{ID: "talk", Kind: event.KindSegment, Summary: "Paint"}, rule, event.Knowledge{ID: "rule-2", Pinned: true, Content: strings.Repeat("Mind thorns. ", 2000)})
	b.publish("shared-x", note("far", "Prune climbing roses"))
	task := event.Task{ID: "t", Subject: prune.Subject, AutoSearch: event.Options{ExcludeTags: []string{"work"}, MinScore: new(0.6)}}
	b.brief("s", task)
	b.publish("s", note("later", "Prune the climbing roses now"), event.Knowledge{ID: "feeding-2", Content: "Use compost", Supersedes: []event.Key{{ID: "feeding"}}})

	for asked, reason := range map[string]string{
		"pruning": reasonHeld, "feeding": "min_score", "expired": "expired", "old": "superseded", "tagged": "exclude_tags",
		"shed": "few_words", "green": "few_words", "later": reasonLater, "talk": "few_words", "rule": "pinned_limit",
		"t": "own_task", "far&why-in=shared-x": reasonOtherScope,
	} {
		t.Run(asked, func(t *testing.T) {
			if text := b.get(pageOf("s", "t") + "&why=" + asked).part("why").text(); !strings.Contains(text, hitRow{Reason: reason}.Why()) {
				t.Errorf("not %s: %s", reason, strings.Fields(text))
			}
		})
	}
	b.get(pageOf("s", "t") + "&why=walrus").part("why").shows("No document")
}

func TestWhyNotAnswersOnceForATaskAndWithTheBriefsScore(t *testing.T) {
	b := newBed(t, Config{})
	b.brief("s", event.Task{ID: "done", Subject: "Prune the climbing roses by the gate"})
	b.publish("s", event.Result{TaskID: "done", Output: "Cut them back"})
	ready := b.brief("s", prune)
	b.publish("s", pruning, feeding)
	b.get(pageOf("s", prune.ID)+"&why=done").part("why").
		shows(reasons[reasonHeld], fmt.Sprintf("%d%%", percent(ready.Brief.Hits[0].Score))).lacks(reasons[reasonHasResult])
	b.get(pageOf("s", prune.ID) + "&why=done&why-kind=task").part("why").shows(reasons[reasonHasResult])
}

func TestEveryHitExplainsItself(t *testing.T) {
	b := newBed(t, Config{})
	source := strings.Repeat("// Padding.\n", 300) + "\nfunc pruneClimbingRoses() {}\n"
	b.publish("s", event.Knowledge{ID: "adr-7", Content: pruning.Content}, event.Knowledge{ID: "second", Content: "This reverses adr-7."},
		event.Knowledge{ID: "log", Content: "It ended with E0502."}, event.Knowledge{ID: "roses.go", Kind: event.KindCode, Content: source},
		event.Knowledge{ID: "talk", Kind: event.KindSegment, Summary: "We agreed how to prune the roses"})
	b.brief("s", event.Task{ID: "t", Subject: prune.Subject, Recent: []string{"E0502"}, AutoSearch: event.Options{MinScore: new(0.05)}})
	page := b.get(pageOf("s", "t"))
	page.part("hits").shows("a strong match", "Log-odds", "names or rewords", "e0502").lacks("not recorded")
	page.part("restored").shows("two of the task's keywords", "prune ")
	if file := page.part("hits").follow("roses.go"); !strings.Contains(file.html, `data-number="302" class="marked">func prune`) {
		t.Errorf("the hit's lines are not marked: %s", page.link("roses.go"))
	}
}
