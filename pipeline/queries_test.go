//go:build unix

package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestAQuerySeesAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	for n := range 60 {
		word, home := fmt.Sprintf("marker%dx", n), []string{"s", "shared-s"}[n%2]
		w.publish([]string{"task.knowledge", "task.knowledge." + home}[n/2%2], object{"session_id": home, "id": word, "content": word})
		var reply event.SearchReply
		w.ask("brief.search.s", object{"query": word, "scopes": []string{"shared-s"}, "max_results": 1}, &reply)
		if len(reply.Hits) == 0 || reply.Hits[0].Snippet != word {
			t.Fatalf("%s: got %+v", word, reply)
		}
	}
}

func TestEnrichAnswersAsATaskWouldWithoutASideEffect(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.know("s", webhooks)
	task := object{"id": "t", "subject": "Webhook signatures"}
	var asked event.Ready
	w.ask("brief.enrich.s", task, &asked)
	same(t, "stored events", w.count(">"), 1)
	published := w.ready(w.publish("task.created.s", task))
	published.Seq = 0
	same(t, "brief", asked.Brief, published)
}

func TestGetReturnsALargeDocumentInParts(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	piece := strings.Repeat("a \"quoted\" 줄\n", 35000)
	for part := 1; part <= 2; part++ {
		w.know("s", object{"id": "big", "part": part, "content": piece})
	}
	var joined strings.Builder
	document := event.Document{Parts: 1}
	for part := 1; part <= document.Parts; part++ {
		same(t, "outcome", w.ask("brief.get.s", object{"id": "big", "part": part}, &document), "")
		joined.WriteString(document.Content)
	}
	same(t, "parts, and whether they join", []any{document.Parts, joined.String() == piece+piece}, []any{2, true})
	same(t, "a part past the last", w.ask("brief.get.s", object{"id": "big", "part": 3}, nil), "404")
}

func TestQueryErrorsUseHTTPCodes(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	for _, c := range []struct{ subject, body, code string }{
		{"brief.get.s", `{"id":"absent\r\nNats-Service-Error-Code: 200"}`, "404"},
		{"brief.get.s", `{}`, "400"},
		{"brief.search.s", `nonsense`, "400"},
		{"brief.search.a.b", `{"query":"x"}`, "400"},
		{"brief.enrich.s", `{"id":"t","subject":"x","session_id":"z"}`, "400"},
		{"brief.search.s", `{"query":"x","sessionId":"z"}`, "400"},
		{"brief.get.s", `{"id":"k","session_id":"z"}`, "400"},
		{"brief.learnings.s", `{"session_id":"z"}`, "400"},
		{"brief.get.s", `{"id":"k","session_id":"s"}`, "404"},
		{"brief.learnings.s", `[]`, "400"},
		{"brief.status", `7`, "400"},
	} {
		got := w.ask(c.subject, c.body, nil)
		if got != c.code && (c.code != "404" || got != "400") { // an id with a line break may be refused outright
			t.Errorf("%s %s: got %q, want %s", c.subject, c.body, got, c.code)
		}
	}
	same(t, "an absent document", w.ask("brief.get.s", object{"id": "absent"}, nil), "404")
}

func TestStatusPagesThroughSessions(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.know("a", webhooks, backups)
	w.publish("task.result", object{"session_id": "b", "task_id": "t"})
	w.brief("c", "Anything", object{"remember": true})
	w.brief("c", "A task that the session does not keep")
	w.awaitNoBacklog()
	var first, second event.Status
	w.ask("brief.status", object{"limit": 2}, &first)
	w.ask("brief.status", object{"limit": 2, "after": first.Next}, &second)
	same(t, "first page", first.Sessions, []event.SessionStatus{{ID: "a", Knowledge: 2}, {ID: "b", Results: 1}})
	same(t, "second page", second.Sessions, []event.SessionStatus{{ID: "c", Tasks: 1}})
	same(t, "next, backlog, workers, ready", []any{second.Next, second.Backlog, len(second.Workers), second.Workers[0].Ready}, []any{"", uint64(0), 1, true})
}
