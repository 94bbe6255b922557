package enrich_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestTheRuleForRestoring(t *testing.T) {
	w := newWorld(t,
		segment("en", "Picking a message broker", "We trust Kafka with the audit trail", "Then partitions follow tenants in db"),
		segment("ko", "배포 논의", "인증서는 쿠버네티스에서 자동으로 갱신됩니다"),
		segment("zh", "", "我们决定使用数据库连接池来提高性能"),
		segment("de", "", "Die Überweisung ist bei der Bank nicht angekommen"),
	)
	for subject, want := range map[string]string{
		"Size the Kafka partition count for winter traffic": "en",
		"Kafka upgrade":                      "en", // half
		"Kafka upgrade checklist":            "",
		"Rust db audit of printers, kettles": "", // "rust" is not "trust", and "db" is too short
		"쿠버네티스 인증서를 교체하는 스크립트 작성하기":              "ko",
		"数据库连接池的性能":                              "zh",
		"Überweisung Bank Montag Formular Kunde": "de",
		"Anweisung Formular":                     "",
	} {
		brief := w.brief(event.Task{Subject: subject})
		same(t, subject, ids(brief.Restored), want)
		same(t, subject+": notice", brief.Notice != "", want != "")
	}
	for name, options := range map[string]event.Options{"disabled": {Enabled: new(false)}, "excluded": {Exclude: []event.Key{{ID: "en"}}}} {
		same(t, name, ids(w.brief(event.Task{Subject: "Kafka partitions", AutoSearch: options}).Restored), "")
	}
}

func TestEverySegmentComesBackOnceWhileTheBudgetLasts(t *testing.T) {
	w := newWorld(t, segment("twin", "", topic+" "+filler(0, 20)))
	for i := range 12 {
		w.add(own, segment(fmt.Sprint(i), "", topic+" "+filler(i, 20)))
	}
	brief := w.brief(event.Task{Subject: topic})
	same(t, "notice", brief.Notice, "Remembering... (restoring 12 context segments)")
	same(t, "hits", ids(brief.Hits), "")
	same(t, "in 200 tokens", len(w.brief(event.Task{Subject: topic, AutoSearch: event.Options{TokenBudget: new(200)}}).Restored), 4)
}

func TestOnlyTheNamedSegmentsAreRestored(t *testing.T) {
	w := newWorld(t, segment("aside", "", "The basket is translated into French."))
	for i := range 3 {
		w.add(own, segment(fmt.Sprint(i), "", topic+" "+filler(i, 20)))
	}
	for options, want := range map[string]int{`{}`: 3, `{"restore": null}`: 3, `{"restore": []}`: 0, `{"restore": ["1", "aside", "gone"]}`: 1} {
		var task, again event.Task
		if err := json.Unmarshal(fmt.Appendf(nil, `{"id": "t", "subject": %q, "auto_search": %s}`, topic, options), &task); err != nil {
			t.Fatal(err)
		}
		encoded, _ := json.Marshal(event.Task{ID: "t", Subject: topic, AutoSearch: task.AutoSearch})
		if err := json.Unmarshal(encoded, &again); err != nil {
			t.Fatal(err)
		}
		same(t, options, len(w.brief(again).Restored), want)
	}
	asked := event.Options{Restore: []string{"1"}, WhyNot: []event.Key{{ID: "2"}}}
	brief := w.brief(event.Task{Subject: topic, AutoSearch: asked})
	same(t, "restored", ids(brief.Restored), "1")
	same(t, "reason", brief.Dropped[0].Reason, "restore")
}

func TestALongSegmentGivesItsSummaryAndRelevantMessages(t *testing.T) {
	options := event.Options{TokenBudget: new(200), Sections: new(true)}
	w := newWorld(t, segment("long", "Retry design", filler(1, 300), "Add jitter.", filler(2, 300), "Unrelated.", story))
	brief := w.brief(event.Task{Subject: topic, AutoSearch: options})
	holds(t, brief.Context, "> Summary: Retry design\n> [… truncated]\n> assistant: Add jitter.\n> [… truncated]\n> user: "+story)
	same(t, "messages", len(brief.Sections[0].Messages), 2)
	same(t, "truncated", brief.Sections[0].Truncated, true)

	w = newWorld(t, segment("huge", "", filler(1, 900)+" "+story+" "+filler(2, 900)))
	holds(t, w.brief(event.Task{Subject: topic, AutoSearch: options}).Context, story, "[… truncated]")
}

func TestALongSegmentIsReadInStretches(t *testing.T) {
	messages := make([]event.Message, 10_000)
	for i := range messages {
		messages[i] = event.Message{Role: "user", Content: filler(i, 6)}
	}
	messages[17].Content, messages[9000].Content = "The walrus is asleep.", filler(1, 3000)+" Feed the pelican. "+filler(2, 3000)
	w := newWorld(t, event.Knowledge{Kind: event.KindSegment, ID: "long", Summary: "A day's work", Messages: messages})
	brief := w.brief(event.Task{Subject: "Move the walrus and the pelican to new enclosures"})
	for _, want := range []string{"Summary: A day's work", "> user: The walrus is asleep.\n> [… truncated]", "Feed the pelican."} {
		same(t, want, strings.Contains(brief.Context, want), true)
	}
	same(t, "for one keyword of five", len(w.brief(event.Task{Subject: "Paint the walrus mural behind the kiosk today"}).Restored), 0)

	found, _ := w.index(own).Search(t.Context(), search.Query{Subject: "walrus", Kinds: []string{event.KindSegment}, Limit: 1})
	read, err := w.index(own).Stretches(t.Context(), found.Ranked[0])
	same(t, "only a stretch is read", err == nil && len(read.Messages) < 100, true)
}

func TestOnlyTheEndsOfAHugeTaskAreSearched(t *testing.T) {
	huge := "walrus " + filler(1, 30_000) + " heron " + filler(2, 30_000) + " pelican"
	w := newWorld(t, event.Task{ID: "t", Description: huge}, event.Result{TaskID: "t", Output: "egret"})
	for word, hits := range map[string]int{"walrus": 1, "heron": 0, "pelican": 1, "egret": 1} {
		same(t, word, len(w.brief(event.Task{Subject: word, AutoSearch: event.Options{MinScore: new(0.0)}}).Hits), hits)
	}
}
