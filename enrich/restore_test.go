package enrich_test

import (
	"fmt"
	"testing"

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
