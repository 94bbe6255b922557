//go:build unix

package pipeline_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestEveryInvalidInputIsRejectedOnce(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	cases := []struct{ subject, body, to, code, names string }{
		{"task.created.s", `{"id":`, "s", "invalid_json", "JSON"},
		{"task.created.s", ``, "s", "invalid_json", "empty"},
		{"task.created.s", `{"subject":"nameless"}`, "s", "missing_field", "id"},
		{"task.created.s", `{"id":"t","subject":"x","session_id":"z"}`, "s", "session_mismatch", "session_id"},
		{"task.created", `{"id":"t","subject":"x"}`, "_", "invalid_session", "session_id"},
		{"task.created", `{"id":"t","session_id":"s"}`, "s", "missing_field", "subject"},
		{"task.created", `{"id":"t","subject":"x","session_id":"a.>"}`, "_", "invalid_session", "token"},
		{"task.created.a.b", `{"id":"t","subject":"x"}`, "_", "invalid_session", "token"},
		{"task.created." + strings.Repeat("s", 129), `{"id":"t","subject":"x"}`, "_", "invalid_session", "128"},
		{"task.result.s", `{"output":"x"}`, "s", "missing_field", "task_id"},
		{"task.knowledge.s", `{"id":"k"}`, "s", "missing_field", "content"},
		{"task.forget.s", `{"id":"k","all":true}`, "s", "invalid_field", "all"},
	}
	for _, c := range cases {
		var got event.Rejected
		seq := w.publish(c.subject, c.body)
		msg := w.answer("rejected", seq, &got)
		same(t, c.body, []any{msg.Subject, got.Code, got.Subject, got.Stream, got.Seq}, []any{"task.rejected." + c.to, c.code, c.subject, "TASKS", seq})
		if !strings.Contains(got.Message, c.names) {
			t.Errorf("%s: %q does not name %q", c.body, got.Message, c.names)
		}
	}
	same(t, "the next task is degraded", w.brief("s", "Carry on").Degraded, false)
	same(t, "rejections", w.count("task.rejected.*"), uint64(len(cases)))
}

func TestAStuckSessionDegradesAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	unstick := make(chan struct{})
	config := pipeline.Config{}.WithAckWait(testbed.Patience).BeforeApply(func(record journal.Record) {
		if record.Subject == "task.knowledge.stuck" {
			<-unstick
		}
	})
	w, bed := start(t, config)
	w.know("stuck", webhooks)
	w.know("fine", webhooks)
	var waiting []uint64
	for n := range 400 { // more than a worker handles at once
		waiting = append(waiting, w.publish("task.created.stuck", object{"id": n, "subject": "Webhook signatures", "context": "mine", "remember": false}))
	}
	// The deadline is far off, so this brief can only have overtaken them.
	same(t, "the other session's hits", ids(w.brief("fine", "Webhook signatures").Hits), []string{"webhooks"})
	same(t, "briefs of the stuck session", w.count("task.ready.stuck"), 0)
	close(unstick)
	for _, seq := range waiting {
		same(t, "hits", ids(w.ready(seq).Hits), []string{"webhooks"})
	}
	check(bed.Worker.Stop())

	unstick = make(chan struct{})
	defer close(unstick)
	testbed.StartWorker(t, bed.Conn, config.WithAckWait(time.Second))
	brief := w.brief("stuck", "Webhook signatures", object{"context": "mine"})
	same(t, "degraded, warned, kept the caller's context", []bool{brief.Degraded, len(brief.Warnings) > 0, strings.Contains(brief.Context, "mine")}, []bool{true, true, true})
}

func TestASessionThatIsBehindStatesNothing(t *testing.T) {
	t.Parallel()
	unstick := make(chan struct{})
	defer close(unstick)
	w, _ := start(t, pipeline.Config{}.WithAckWait(time.Second).BeforeApply(func(record journal.Record) {
		if record.Subject == "task.knowledge.s" {
			<-unstick
		}
	}))
	w.publish("task.result.s", object{"task_id": "dep", "output": "the schema is migrated"})
	w.publish("task.result.s", object{"task_id": "me", "error": "the disk was full"})
	same(t, "the results are indexed", w.ask("brief.get.s", object{"kind": "result", "id": "me"}, new(event.Document)), "")
	w.know("s", webhooks)
	brief := w.brief("s", "Carry on", object{"id": "me", "attempt": 2, "depends_on": []string{"dep"}})
	same(t, "degraded", brief.Degraded, true)
	same(t, "context", brief.Context, "")
	same(t, "unread", brief.Unread, []string{"dep"})
}

func eachFile(root string, visit func(path string, data []byte)) (files int) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if data, err := os.ReadFile(path); err == nil { // a running worker's files come and go
			visit(path, data)
			files++
		}
		return nil
	})
	return files
}

func TestADamagedIndexIsRebuiltToTheSameScores(t *testing.T) {
	t.Parallel()
	config := pipeline.Config{Index: index.Config{Dir: t.TempDir()}}
	w, bed := start(t, config)
	w.know("s", webhooks, backups, object{"id": "wrong", "content": "Webhook signatures are optional"})
	w.publish("task.result", object{"session_id": "s", "task_id": "r", "output": "Logged the webhook deliveries that fail"})
	w.forget("s", object{"id": "wrong"})
	want := w.brief("s", "Webhook signatures", anyScore).Hits
	same(t, "hits", ids(want), []string{"webhooks", "r"})

	worker := bed.Worker
	for name, damage := range map[string]func(path string, data []byte){
		"untouched":   func(string, []byte) {},
		"deleted":     func(path string, _ []byte) { check(os.Remove(path)) },
		"truncated":   func(path string, data []byte) { check(os.Truncate(path, int64(len(data)/2))) },
		"overwritten": func(path string, data []byte) { check(os.WriteFile(path, bytes.Repeat([]byte("?"), len(data)), 0o600)) },
	} {
		check(worker.Stop())
		if eachFile(config.Index.Dir, damage) == 0 {
			t.Fatal("the index was not on disk")
		}
		worker = testbed.StartWorker(t, bed.Conn, config)
		brief := w.brief("s", "Webhook signatures", anyScore)
		same(t, name, brief.Hits, want)
		same(t, name+": degraded", brief.Degraded, false)
	}
}

func TestALongSessionIsReplayedInOrderWithItsBareEvents(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	check(bed.Worker.Stop())
	const versions = 5200 // more than one slice of a back-fill
	for n := 1; n <= versions; n++ {
		subject := map[bool]string{true: "task.knowledge", false: "task.knowledge.s"}[n%100 == 0]
		must(w.js.PublishAsync(subject, bodyOf(object{"session_id": "s", "id": "log", "part": n, "content": fmt.Sprintf("%d ", n)})))
		if n%1000 == 0 {
			<-w.js.PublishAsyncComplete()
		}
	}
	<-w.js.PublishAsyncComplete()
	testbed.StartWorker(t, bed.Conn, pipeline.Config{})
	w.brief("s", "Catch up")
	var document event.Document
	w.ask("brief.get.s", object{"id": "log"}, &document)
	same(t, "parts", len(strings.Fields(document.Content)), versions)
}

func TestAStoppingWorkerFinishesWhatItHolds(t *testing.T) {
	t.Parallel()
	held, resume := make(chan struct{}), make(chan struct{})
	w, bed := start(t, pipeline.Config{}.BeforeHandle(func(journal.Record) { close(held); <-resume }))
	seq := w.publish("task.created.s", object{"id": "t", "subject": "Last one"})
	<-held
	stopped := make(chan error)
	go func() { stopped <- bed.Worker.Stop() }()
	testbed.Eventually(t, func() error { return notReady(bed.Worker.Ready()) })
	close(resume)
	same(t, "degraded", w.ready(seq).Degraded, false)
	same(t, "outcome", <-stopped, nil)
	w.awaitNoBacklog()
}

func notReady(reason error) error {
	if reason == nil {
		return fmt.Errorf("the worker still says that it is ready")
	}
	return nil
}

func TestNamespacesShareNothing(t *testing.T) {
	t.Parallel()
	plain, bed := start(t, pipeline.Config{})
	testbed.StartWorker(t, bed.Conn, pipeline.Config{Namespace: "acme"})
	acme := dial(t, bed.URL, "acme")
	acme.know("shared-s", webhooks)
	same(t, "in the namespace", ids(acme.brief("shared-s", "Webhook signatures").Hits), []string{"webhooks"})
	same(t, "outside it", ids(plain.brief("shared-s", "Webhook signatures", anyScore).Hits), none)
	var status event.Status
	acme.ask("brief.status", "{}", &status)
	same(t, "workers", len(status.Workers), 1)
}

func TestChangingTheShardCountLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	w := dial(t, server.ClientURL(), "")
	// With so short a window, only the answers in the stream can prevent a repeat.
	createOwnStream(w, jetstream.StreamConfig{Duplicates: 100 * time.Millisecond})
	const sessions = 12
	tasks := 0
	send := func() (seqs []uint64) {
		for n := range sessions {
			seqs = append(seqs, w.publish(fmt.Sprint("task.created.s", n), object{"id": tasks, "subject": "Webhook signatures", "remember": false, "scopes": []string{"shared-all"}}))
			tasks++
		}
		return seqs
	}
	w.know("shared-all", webhooks)
	for _, layout := range []struct {
		shards  int
		running []int
	}{{1, []int{1}}, {3, []int{1, 3}}, {2, []int{1, 2}}, {1, []int{1}}} {
		backlog := send()
		var workers []*testbed.Worker
		for _, shard := range layout.running {
			workers = append(workers, testbed.StartWorker(t, w.conn, pipeline.Config{Shard: shard, Shards: layout.shards}))
		}
		if len(layout.running) == layout.shards { // otherwise its tasks are left for the next layout
			for _, seq := range append(backlog, send()...) {
				same(t, "hits", ids(w.ready(seq).Hits), []string{"webhooks"})
			}
			var status event.Status
			w.ask("brief.status", "{}", &status)
			divided := slices.ContainsFunc(status.Workers, func(s event.WorkerStatus) bool { return s.OpenIndexes < sessions })
			same(t, "indexes are divided", divided, layout.shards > 1)
			same(t, "a query's outcome", w.ask("brief.search.s1", object{"query": "x"}, new(event.SearchReply)), "")
		}
		for _, worker := range workers {
			check(worker.Stop())
		}
	}
	same(t, "ready events", w.count("task.ready.*"), uint64(tasks))
}

// createOwnStream makes the stream as a worker would, but for the given settings.
func createOwnStream(w *wire, config jetstream.StreamConfig) {
	config.Name, config.Subjects, config.Discard = "TASKS", []string{"task.>"}, jetstream.DiscardNew
	config.Metadata = map[string]string{"taskbrief.format": "1"}
	must(w.js.CreateStream(w.t.Context(), config))
}

func TestAnExistingStreamIsAdoptedOrRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	w := dial(t, testbed.StartServer(t).ClientURL(), "")
	events := []string{"task.>"}
	for reason, config := range map[string]jetstream.StreamConfig{
		"WorkQueue retention": {Subjects: events, Retention: jetstream.WorkQueuePolicy},
		"Interest retention":  {Subjects: events, Retention: jetstream.InterestPolicy},
		"do not cover":        {Subjects: []string{"task.created.*"}},
		"capture the queries": {Subjects: []string{"task.>", "brief.>"}},
		"newer taskbrief":     {Subjects: events, Metadata: map[string]string{"taskbrief.format": "2"}},
	} {
		config.Name = "THEIRS"
		must(w.js.CreateStream(t.Context(), config))
		err := must(pipeline.New(w.conn, pipeline.Config{Index: index.Config{Dir: t.TempDir()}})).Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), reason) || !strings.Contains(err.Error(), "THEIRS") {
			t.Errorf("got %v, want a refusal that says %q", err, reason)
		}
		check(w.js.DeleteStream(t.Context(), "THEIRS"))
	}

	theirs := must(w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "THEIRS", Subjects: []string{"task.>", "audit.>"}, AllowDirect: true, MaxAge: time.Hour}))
	before := theirs.CachedInfo().Config
	w.know("s", webhooks)
	testbed.StartWorker(t, w.conn, pipeline.Config{OutputTTL: time.Millisecond})
	same(t, "hits", ids(w.brief("s", "Webhook signatures").Hits), []string{"webhooks"})
	report := w.forget("s", object{"all": true, "erase": true})
	same(t, "not erased", codes(report.NotErased), []string{"adopted_stream"})
	after := must(theirs.Info(t.Context()))
	same(t, "configuration", after.Config, before)
	same(t, "events", after.State.Msgs, after.State.LastSeq)
}

func TestASessionThatIsBeingIndexedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	w.know("fine", webhooks)
	check(bed.Worker.Stop())
	for n := range 6400 {
		kind := map[bool]string{true: "knowledge", false: "created"}[n < 400]
		must(w.js.PublishAsync("task."+kind+".slow", bodyOf(object{"id": n, "subject": "Go", "content": "filler", "remember": false})))
		if n%400 == 399 {
			<-w.js.PublishAsyncComplete()
		}
	}
	briefed := make(chan struct{})
	testbed.StartWorker(t, bed.Conn, pipeline.Config{}.BeforeApply(func(record journal.Record) {
		if record.Subject == "task.knowledge.slow" {
			select {
			case <-briefed:
			case <-time.After(250 * time.Millisecond): // slow, but never stuck
			}
		}
	}))
	w.brief("fine", "Webhook signatures")
	same(t, "briefs of the slow session that came first", w.count("task.ready.slow"), 0)
	close(briefed)
}
