//go:build unix

package pipeline_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// private does not compress, so that it stands in Bleve's files as it is.
const private = "qzjxkvwpfy"

var patient = object{"id": "patient", "title": "Allergy record", "content": "The allergy record of " + private + " lists penicillin"}

func filesHolding(text string, roots ...string) (paths []string) {
	for _, root := range roots {
		eachFile(root, func(path string, data []byte) {
			if bytes.Contains(data, []byte(text)) {
				paths = append(paths, path)
			}
		})
	}
	return paths
}

func TestForgottenNamesTheTasksThatWereBriefed(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.know("shared-x", webhooks, backups)
	w.publish("task.result.s", object{"task_id": "dep", "output": "done"})
	w.brief("s", "Webhook signatures", object{"id": "scoped", "scopes": []string{"shared-x"}})
	w.brief("s", "Nightly backups", object{"id": "dependent", "depends_on": []string{"dep"}})
	w.publish("task.created.shared-x", object{"id": "at-home", "subject": "Webhook signatures", "remember": false}) // not waited for

	report := w.forget("shared-x", object{"id": "backups"})
	same(t, "report", report, event.Forgotten{Forget: event.Forget{ID: "backups", SessionID: "shared-x"}, Seq: report.Seq, Briefed: none})
	same(t, "by a hit", w.forget("shared-x", object{"id": "webhooks", "kind": "knowledge"}).Briefed, []string{"scoped", "at-home"})
	same(t, "by a dependency", w.forget("s", object{"id": "dep"}).Briefed, []string{"dependent"})
	same(t, "after the forget", ids(w.brief("shared-x", "Webhook signatures", anyScore).Hits), none)
	w.know("shared-x", webhooks)
	same(t, "published again", ids(w.brief("shared-x", "Webhook signatures").Hits), []string{"webhooks"})
}

func TestForgottenRepeatsTheRequestsOwnFields(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	seq := w.publish("task.forget.s", `{"id":"k","kind":"code","request_id":9007199254740993,"meta":{"by":"<ops>"},"briefed":7}`)
	want := fmt.Sprintf(`{"id":"k","session_id":"s","kind":"code","seq":%d,"briefed":[],"request_id":9007199254740993,"meta":{"by":"<ops>"}}`, seq)
	same(t, "report", string(w.answer("forgotten", seq, new(event.Forgotten)).Data), want)
}

func TestEraseLeavesNoBytesOnAnyWorker(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]object{"a document": {"id": "patient", "erase": true}, "a session": {"all": true, "erase": true}} {
		t.Run(name, func(t *testing.T) {
			here, absent := pipeline.Config{Index: index.Config{Dir: t.TempDir()}}, pipeline.Config{Index: index.Config{Dir: t.TempDir()}}
			w, bed := start(t, absent)
			folders := []string{bed.Server.StoreDir(), here.Index.Dir, absent.Index.Dir}
			w.know("s", patient, webhooks)
			w.know("other", backups)
			w.publish("task.knowledge", object{"session_id": "s", "id": "patient", "part": 2, "content": " and " + private + " again"})
			w.answer("rejected", w.publish("task.knowledge.s", object{"id": "patient", "kind": private, "content": private}), new(event.Rejected))
			same(t, "hits", ids(w.brief("s", "Allergy record", object{"id": "nurse"}).Hits), []string{"patient"})
			check(bed.Worker.Stop())
			worker := testbed.StartWorker(t, bed.Conn, here)
			w.brief("s", "Webhook signatures", object{"id": "unrelated"})
			check(worker.Stop())
			for _, folder := range folders {
				if len(filesHolding(private, folder)) == 0 {
					t.Fatalf("the text never reached %s", folder)
				}
			}

			worker = testbed.StartWorker(t, bed.Conn, here)
			report := w.forget("s", request)
			same(t, "not erased", codes(report.NotErased), none)
			same(t, "files with the text", filesHolding(private, folders[:2]...), nil)
			if request["all"] == nil {
				same(t, "briefed and erased", []any{report.Briefed, report.Erased}, []any{[]string{"nurse"}, 5})
				same(t, "the rest of the session", ids(w.brief("s", "Webhook signatures").Hits), []string{"webhooks"})
			}
			same(t, "another session", ids(w.brief("other", "Nightly backups").Hits), []string{"backups"})
			check(worker.Stop())

			// Nor may a new durable brief the tasks again whose answers are gone.
			readies := w.count("task.ready.*")
			check(w.stream().DeleteConsumer(t.Context(), "taskbrief-tasks"))
			testbed.StartWorker(t, bed.Conn, absent)
			same(t, "files with the text, once the absent worker is back", filesHolding(private, folders...), nil)
			w.awaitNoBacklog()
			same(t, "ready events", w.count("task.ready.*"), readies)
		})
	}
}

func TestEraseFindsQuotesUnderARedactedID(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	id := "https://ward:" + "Tr0ub4dor9x" + "@records.example.org/7"
	w.know("s", object{"id": id, "content": patient["content"]})
	if hits := w.brief("s", "Allergy record", object{"id": "nurse"}).Hits; len(hits) != 1 || hits[0].ID == id {
		t.Fatalf("want one hit with a redacted id, got %+v", hits)
	}
	same(t, "briefed", w.forget("s", object{"id": id, "erase": true}).Briefed, []string{"nurse"})
	same(t, "files with the text", filesHolding(private, bed.Server.StoreDir()), nil)
}

func TestEraseSparesRejectedInputsOfOtherKinds(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	for _, subject := range []string{"task.created.s", "task.knowledge.s"} {
		w.answer("rejected", w.publish(subject, object{"id": 1}), new(event.Rejected))
	}
	w.forget("s", object{"id": 1, "kind": "knowledge", "erase": true})
	same(t, "tasks, documents, rejections", []uint64{w.count("task.created.s"), w.count("task.knowledge.s"), w.count("task.rejected.s")}, []uint64{1, 0, 1})
}

func TestEraseWaitsForConsumersAndResumes(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{EraseWait: 50 * time.Millisecond})
	agents := must(w.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "agents", FilterSubject: "task.ready.*"}))
	w.know("s", patient)
	w.brief("s", "Allergy record", object{"id": "nurse"})
	request := object{"id": "patient", "erase": true}
	report := w.forget("s", request)
	same(t, "first report", []any{report.Erased, codes(report.NotErased)}, []any{1, []string{"unread"}})
	check(bed.Worker.Stop())

	// A worker that is stopped while it waits leaves the job to the next.
	worker := testbed.StartWorker(t, bed.Conn, pipeline.Config{EraseWait: time.Hour})
	notes := must(must(w.js.KeyValue(t.Context(), "TASKBRIEF")).Watch(t.Context(), "*.erase.*", jetstream.UpdatesOnly(), jetstream.IgnoreDeletes()))
	seq := w.publish("task.forget.s", request)
	<-notes.Updates()
	check(errors.Join(notes.Stop(), worker.Stop()))
	testbed.StartWorker(t, bed.Conn, pipeline.Config{EraseWait: time.Hour})

	unread := must(agents.Next())
	same(t, "the agent still gets its task whole", bytes.Contains(unread.Data(), []byte(private)), true)
	check(unread.Ack())
	report = event.Forgotten{}
	w.answer("forgotten", seq, &report)
	same(t, "second report", []any{report.Briefed, report.Erased, codes(report.NotErased)}, []any{[]string{"nurse"}, 1, none})
	same(t, "files with the text", filesHolding(private, bed.Server.StoreDir()), nil)
}

func TestOutputsExpireAndTheirTasksAreNotBriefedAgain(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{OutputTTL: 100 * time.Millisecond})
	w.know("s", webhooks)
	w.brief("s", "Webhook signatures")
	w.answer("rejected", w.publish("task.result.s", "?"), new(event.Rejected))
	testbed.Eventually(t, func() error {
		if left := w.count("task.ready.*") + w.count("task.rejected.*"); left > 0 {
			return fmt.Errorf("%d outputs are left", left)
		}
		return nil
	})
	same(t, "inputs", w.count(">"), 3)
	check(bed.Worker.Stop())
	for _, name := range []string{"taskbrief-tasks", "taskbrief-records"} {
		check(w.stream().DeleteConsumer(t.Context(), name))
	}
	testbed.StartWorker(t, bed.Conn, pipeline.Config{})
	for _, name := range []string{"taskbrief-tasks", "taskbrief-records"} {
		info := must(w.stream().Consumer(t.Context(), name)).CachedInfo()
		same(t, name+" has old events", info.Delivered.Consumer+info.NumPending, 0)
	}
	same(t, "not erased", len(w.forget("s", object{"id": "webhooks", "erase": true}).NotErased), 0)
	same(t, "files with its text", filesHolding(webhooks["content"].(string), bed.Server.StoreDir()), nil)
}

func TestIdleSessionsAreForgottenOnce(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{SessionTTL: 200 * time.Millisecond})
	forgotten := must(w.conn.SubscribeSync("task.forgotten.*"))
	w.know("shared-kept", webhooks)
	w.know("named", webhooks)
	same(t, "first", must(forgotten.NextMsg(testbed.Patience)).Subject, "task.forgotten.named")
	w.publish("task.knowledge", object{"session_id": "bare", "content": "Webhook signatures"})
	same(t, "second", must(forgotten.NextMsg(testbed.Patience)).Subject, "task.forgotten.bare")
	same(t, "forgets", w.count("task.forget.*"), 2)
	for session, want := range map[string]int{"named": 0, "bare": 0, "shared-kept": 1} {
		var reply event.SearchReply
		w.ask("brief.search."+session, object{"query": "Webhook signatures"}, &reply)
		same(t, session, len(reply.Hits), want)
	}
}
