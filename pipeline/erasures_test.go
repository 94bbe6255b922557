//go:build unix

package pipeline_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestForgetsReadEachEventOnce(t *testing.T) {
	t.Parallel()
	const documents, forgets, padding = 100, 10, 10_000
	server := testbed.StartServer(t)
	conn, w := testbed.Connect(t, server.ClientURL()), dial(t, server.ClientURL(), "")
	testbed.StartWorker(t, conn, pipeline.Config{})
	for n := range documents {
		large := object{"id": n, "content": "Webhook signatures", "padding": strings.Repeat("x", padding)}
		w.know("s", large)
		w.brief(fmt.Sprint("other", n%3), "Nightly backups", large)
	}
	w.awaitNoBacklog()
	for session, erase := range map[string]bool{"s": true, "shared-x": false} {
		before := conn.Stats().InBytes
		for n := range forgets {
			w.forget(session, object{"id": n, "erase": erase})
		}
		if readings := float64(conn.Stats().InBytes-before) / (documents * padding); readings > 2 {
			t.Errorf("%d forgets in %s read as much as all its events %.1f times", forgets, session, readings)
		}
	}
	w.know("shared-x", backups)
	w.brief("other1", "Nightly backups", object{"id": "later", "scopes": []string{"shared-x"}})
	same(t, "a brief since the last reading", w.forget("shared-x", object{"id": "backups"}).Briefed, []string{"later"})
	same(t, "erased a second time", w.forget("s", object{"id": 1, "erase": true}).Erased, 0)
}

func TestErasingADocumentDoesNotRebuildItsSession(t *testing.T) {
	t.Parallel()
	var applied atomic.Int64
	config := pipeline.Config{Index: index.Config{Dir: t.TempDir()}}.BeforeApply(func(record journal.Record) {
		if strings.HasPrefix(record.Subject, "task.knowledge") {
			applied.Add(1)
		}
	})
	w, bed := start(t, config)
	w.know("s", patient, webhooks, backups)
	w.brief("s", "Anything")
	check(bed.Worker.Stop()) // which writes the index
	testbed.StartWorker(t, bed.Conn, config)
	same(t, "the index holds the text", len(filesHolding(private, config.Index.Dir)) > 0, true)

	same(t, "not erased", codes(w.forget("s", object{"id": "patient", "erase": true}).NotErased), none)
	same(t, "files with the text", filesHolding(private, config.Index.Dir), nil)
	same(t, "the rest", ids(w.brief("s", "Webhook signatures and the allergy record", anyScore).Hits), []string{"webhooks"})
	same(t, "documents indexed", applied.Load(), 3)
}

func TestErasingATaskLeavesItsResultAsARebuildWould(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.brief("s", "Allergy record", object{"id": "t", "attempt": 3, "remember": true})
	w.publish("task.result.s", object{"task_id": "t", "output": "done"})
	w.forget("s", object{"id": "t", "kind": "task", "erase": true})
	var result event.Document
	w.ask("brief.get.s", event.Key{Kind: event.KindResult, ID: "t"}, &result)
	same(t, "title, content, attempt", []any{result.Title, result.Content, result.Attempt}, []any{"", "done", 1})
}

func TestWaitingErasuresHoldUpNobody(t *testing.T) {
	t.Parallel()
	const erasures = 140 // more than a worker handles at once
	w, _ := start(t, pipeline.Config{EraseWait: time.Hour})
	must(w.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "slow", FilterSubject: "task.result.*"}))
	for n := range erasures {
		w.publish(fmt.Sprint("task.result.s", n), object{"task_id": "t", "output": "done"})
		w.publish(fmt.Sprint("task.forget.s", n), object{"all": true, "erase": true})
	}
	w.answer("rejected", w.publish("task.result.other", "?"), new(event.Rejected))
	w.know("other", patient)
	same(t, "another erasure", w.forget("other", object{"id": "patient", "erase": true}).Erased, 1)
	same(t, "reports", w.count("task.forgotten.*"), 1)
}
