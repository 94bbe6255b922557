//go:build unix

package pipeline_test

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var newFixture = flag.String("new-fixture", "", "write this version's data folder to a new zip file, such as testdata/data-v2.zip")

// serveFolder runs the embedded server over a data folder, and returns the configuration of its worker.
func serveFolder(t *testing.T, folder string) (*wire, pipeline.Config) {
	server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: folder, Logger: testbed.Logger(t)}))
	t.Cleanup(func() { broker.Stop(server) })
	return dial(t, server.ClientURL(), ""), pipeline.Config{Index: index.Config{Dir: filepath.Join(folder, "index")}, OutputTTL: -1}
}

// TestEveryReleasedDataFolderOpensWhole must never have a fixture changed or removed to make it pass.
func TestEveryReleasedDataFolderOpensWhole(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, *newFixture)
	}
	checks := map[string]func(*testing.T, *wire){
		"data-v1.zip": checkFixture, "data-v1-waiting.zip": checkWaitingFixture, "data-v1-envelopes.zip": checkEnvelopesFixture,
		"data-v1-claims.zip": checkClaimsFixture,
	}
	same(t, "every fixture is checked", len(must(filepath.Glob("testdata/data-v*.zip"))), len(checks))
	for fixture, checkContents := range checks {
		for _, keepIndex := range []bool{true, false} {
			w, config := serveFixture(t, fixture)
			if !keepIndex {
				check(os.RemoveAll(config.Index.Dir))
			}
			testbed.StartWorker(t, w.conn, config)
			checkContents(t, w)
		}
	}
}

func serveFixture(t *testing.T, name string) (*wire, pipeline.Config) {
	folder, archive := t.TempDir(), must(zip.OpenReader(filepath.Join("testdata", name)))
	check(os.CopyFS(folder, archive))
	check(archive.Close())
	return serveFolder(t, folder)
}

// checkWaitingFixture checks a folder that 7b0b858 wrote. In its session g three tasks wait, and two were answered by briefs
// that have been erased. The session f has a fence. In e, an erasure is held up by the consumer "slow".
func checkWaitingFixture(t *testing.T, w *wire) {
	check(w.stream().DeleteConsumer(t.Context(), "slow"))
	w.awaitWaiting(3)
	same(t, "states", w.states("g"), []string{"announce waiting ship", "build succeeded", "docs unknown", "late waiting docs", "ship waiting test", "test ready"})
	w.awaitStored("task.forgotten.e", 1)
	var report event.Forgotten
	check(json.Unmarshal(must(w.stream().GetLastMsgForSubject(t.Context(), "task.forgotten.e")).Data, &report))
	same(t, "the erasure", []any{report.Briefed, report.Erased, w.count("task.ready.e")}, []any{[]string{"reader"}, 2, uint64(0)})

	w.succeed("g", "test", "All green")
	w.awaitWaiting(2)
	same(t, "only ship was answered", []uint64{w.count("task.ready.g"), w.count("task.ready.f"), w.count("task.ready.q")}, []uint64{1, 1, 3})
	w.drain([]string{"queued"}, object{"session": "q", "only_new": true})
	same(t, "what holds", ids(w.brief("g", "Deploy straight from main").Hits), []string{"adr-9"})
	for key, want := range map[event.Key]string{{Kind: "task", ID: "old-task"}: "Never briefed", {Kind: "result", ID: "build"}: "Built dist/app.tar.gz", {ID: "secret"}: ""} {
		var document event.Document
		w.ask("brief.get.g", key, &document)
		same(t, key.ID, document.Content, want)
	}
}

// checkEnvelopesFixture checks a folder in which 7b0b858 was sent CloudEvents. It took e-2 and e-3 for tasks, of which the
// first has a result. It rejected the note "door", and an erasure of the whole session.
func checkEnvelopesFixture(t *testing.T, w *wire) {
	same(t, "states", w.states("s"), []string{"e-2 succeeded", "e-3 ready"})
	same(t, "the documents", []string{w.ask("brief.get.s", object{"id": "kept"}, new(any)), w.ask("brief.get.s", object{"id": "door"}, new(any))}, []string{"", "404"})
	w.call("result", w.awaitClaim("e-3", object{"max_attempts": 2}), object{"error": "aborted"})
	w.awaitStored("task.ready.s", 3)
	w.ready(w.publish("task.created.s", envelope("e-5", object{"id": "new", "subject": "Ship"})))
	same(t, "a retry, and a new envelope", w.states("s"), []string{"e-2 succeeded", "e-3 ready", "new ready"})

	same(t, "the note and its rejection", w.forget("s", object{"id": "door", "erase": true}).Erased, 2)
	same(t, "the task, its brief and its result", w.forget("s", object{"id": "e-2", "erase": true}).Erased >= 3, true)
}

// checkClaimsFixture checks a folder in which agents have claimed tasks. In its session s one is held, one was released, and
// one has failed its first attempt. In k a finished task's result has been erased. An agent takes only the new tasks of j.
func checkClaimsFixture(t *testing.T, w *wire) {
	held := event.Claim{Claim: "AAAAAAAAAAk-dIQsZi0TnpuKYPtuShKQcw"}
	same(t, "states", w.states("s"), []string{"flaky ready", "held running", "plan succeeded", "released ready"})
	released := w.awaitClaim("released", object{"session": "s"})
	same(t, "the value", string(released.Task.Brief.Inputs["plan"]), `{"pages":3}`)
	same(t, "the held claim's result", w.call("result", held), "")
	var retry event.GraphReply
	w.ask("brief.graph.s", object{"ids": []string{"flaky"}}, &retry)
	same(t, "the retry", []any{retry.Tasks[0].Attempt, retry.Tasks[0].Queue}, []any{2, "ops"})
	w.drain([]string{"freed"}, object{"session": "k"})
	w.drain([]string{"new"}, object{"session": "j", "only_new": true})
	w.drain([]string{"old"})
}

func checkFixture(t *testing.T, w *wire) {
	w.awaitNoBacklog()
	same(t, "the waiting task was answered, and no other again", w.count("task.ready.s"), 2)
	same(t, "rejections and reports", []uint64{w.count("task.rejected.*"), w.count("task.forgotten.*")}, []uint64{1, 2})
	for key, want := range map[event.Key]string{
		{Kind: "knowledge", ID: "webhooks"}:  webhooks["content"].(string),
		{Kind: "knowledge", ID: "backups"}:   "",
		{Kind: "knowledge", ID: "patient"}:   "",
		{Kind: "context", ID: "bare"}:        "first half, second half",
		{Kind: "learning", ID: "retries.md"}: "Retry with jitter.",
		{Kind: "message", ID: "turn"}:        "Ship it on Friday",
		{Kind: "tool_result", ID: "run"}:     "exit status 3",
		{Kind: "code", ID: "pay/charge.go"}:  "package pay\n\nfunc Charge() {}\n",
		{Kind: "task", ID: "7"}:              "Check each signature",
		{Kind: "result", ID: "7"}:            "Signatures are checked",
	} {
		var document event.Document
		w.ask("brief.get.s", key, &document)
		same(t, key.Kind+" "+key.ID, document.Content, want)
	}
	brief := w.brief("s", "Which Kafka broker did we settle on?", object{"id": "7", "attempt": 3})
	same(t, "restored", ids(brief.Restored), []string{"talk"})
	same(t, "has the failed attempt", strings.Contains(brief.Context, "clock skew"), true)
	same(t, "a shared session", ids(w.brief("other", "Nightly backups", object{"scopes": []string{"shared-ops"}}).Hits), []string{"backups"})
}

func writeFixture(t *testing.T, path string) {
	folder := t.TempDir()
	t.Run("fill", func(t *testing.T) {
		w, config := serveFolder(t, folder)
		worker := testbed.StartWorker(t, w.conn, config)
		w.know("shared-ops", backups)
		w.know("s", object{"id": "webhooks", "content": "An earlier draft"}, webhooks, backups, patient,
			object{"id": "retries.md", "kind": "learning", "content": "Retry with jitter."},
			object{"id": "turn", "kind": "message", "thread": "plan", "role": "user", "content": "Ship it on Friday", "time": "2026-03-01 10:00"},
			object{"id": "run", "kind": "tool_result", "tool": "make", "taskId": 7, "content": "exit status 3"},
			object{"id": "pay/charge.go", "kind": "code", "content": "package pay\r\n\r\nfunc Charge() {}\r\n"},
			object{"id": "talk", "kind": "segment", "summary": "Choosing the broker", "messages": []object{{"role": "user", "content": "Kafka it is"}}})
		w.publish("task.knowledge", object{"session_id": "s", "id": "bare", "kind": "context", "content": "first half, "})
		w.publish("task.knowledge.s", object{"id": "bare", "kind": "context", "part": "2", "content": "second half"})
		w.ready(w.publish("task.created.s", object{"id": 7, "subject": "Verify webhooks", "description": "Check each signature"}))
		w.publish("task.result.s", object{"task_id": 7, "error": "clock skew"})
		w.publish("task.result.s", object{"task_id": 7, "attempt": 2, "output": "Signatures are checked"})
		w.answer("rejected", w.publish("task.result.s", "not JSON"), new(event.Rejected))
		w.brief("s", "Allergy record")
		w.forget("s", object{"id": "backups"})
		w.forget("s", object{"id": "patient", "erase": true})
		check(worker.Stop())
		w.publish("task.created.s", object{"id": "waiting", "subject": "Left in the queue"})
	})
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	archive := zip.NewWriter(file)
	check(archive.AddFS(os.DirFS(folder)))
	check(archive.Close())
	check(file.Close())
}
