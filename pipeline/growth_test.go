//go:build unix

package pipeline_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var shortSessions = flag.Int("sessions", 60, "how many sessions come and go in TestIdleSessionsArePurgedForGood")

const moment = 200 * time.Millisecond

// awaitStored waits until the stream holds that many events on a subject.
func (w *wire) awaitStored(filter string, want uint64) {
	w.t.Helper()
	testbed.Eventually(w.t, func() error {
		if got := w.count(filter); got != want {
			return fmt.Errorf("the stream holds %d events on %s, want %d", got, filter, want)
		}
		return nil
	})
}

func (w *wire) found(session, query string) []string {
	var reply event.SearchReply
	same(w.t, "the query's error", w.ask("brief.search."+session, object{"query": query}, &reply), "")
	return ids(reply.Hits)
}

func TestIdleSessionsArePurgedForGood(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	w.know("shared-kept", webhooks)
	for n := range *shortSessions {
		session := fmt.Sprint("s", n)
		w.publish("task.created."+session, object{"id": "t", "subject": "Webhook signatures"})
		if n%10 == 0 {
			w.publish("task.result", object{"session_id": session, "task_id": "t", "output": "done"})
		} else {
			w.publish("task.result."+session, object{"task_id": "t", "output": "done"})
		}
	}
	w.awaitNoBacklog() // a brief that came after its session's forget would stay until it expires
	check(bed.Worker.Stop())
	purger := testbed.StartWorker(t, bed.Conn, pipeline.Config{SessionTTL: moment, PurgeAfter: moment}.WithAckWait(time.Second))
	w.awaitStored(">", 1)
	same(t, "a shared session", w.found("shared-kept", "Webhook signatures"), []string{"webhooks"})

	check(purger.Stop())
	testbed.StartWorker(t, bed.Conn, pipeline.Config{})
	w.know("s1", backups)
	same(t, "a purged session's name, used again", ids(w.brief("s1", "Webhook signatures and nightly backups", anyScore).Hits), []string{"backups"})
}

func TestPurgeKeepsWhatCameAfterTheForget(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{PurgeAfter: moment}.WithAckWait(moment))
	for range 300 { // enough to be purged at once
		w.know("s", webhooks)
	}
	w.know("partly", webhooks, backups)
	w.forget("partly", object{"id": "webhooks"})
	w.forget("s", object{"all": true})
	w.know("s", backups)
	w.awaitStored("task.*.s", 1)
	same(t, "found", w.found("s", "Nightly backups"), []string{"backups"})
	same(t, "a session that is only partly forgotten", w.count("task.*.partly"), 4)
	same(t, "not erased", codes(w.forget("s", object{"all": true, "erase": true}).NotErased), []string{"purged"})
}

func TestAWorkerThatMissedARemovedForgetServesNothingOfItsSession(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		request object
		remover pipeline.Config
	}{
		"purged":                         {object{"all": true}, pipeline.Config{PurgeAfter: moment}},
		"erased, until its request went": {object{"all": true, "erase": true}, pipeline.Config{OutputTTL: moment}},
	} {
		t.Run(name, func(t *testing.T) {
			absent := pipeline.Config{Index: index.Config{Dir: t.TempDir()}}
			w, bed := start(t, absent)
			w.know("s", patient)
			w.know("other", backups)
			same(t, "found", w.found("s", "Allergy record"), []string{"patient"})
			check(bed.Worker.Stop())
			same(t, "the index holds the text", len(filesHolding(private, absent.Index.Dir)) > 0, true)

			remover := testbed.StartWorker(t, bed.Conn, c.remover.WithAckWait(moment))
			w.forget("s", c.request)
			w.awaitStored("task.*.s", 0)
			check(remover.Stop())

			testbed.StartWorker(t, bed.Conn, absent)
			same(t, "files with the text", filesHolding(private, absent.Index.Dir), nil)
			same(t, "found", [][]string{w.found("s", "Allergy record"), w.found("other", "Nightly backups")}, [][]string{none, {"backups"}})
		})
	}
}

func TestAnotherShardDropsItsIndexOfAForgottenScope(t *testing.T) {
	t.Parallel()
	folders := []string{t.TempDir(), t.TempDir()}
	server := testbed.StartServer(t)
	run := func() (stop func()) {
		var workers []*testbed.Worker
		for i, folder := range folders {
			config := pipeline.Config{Shard: i + 1, Shards: 2, Index: index.Config{Dir: folder}}
			workers = append(workers, testbed.StartWorker(t, testbed.Connect(t, server.ClientURL()), config))
		}
		return func() { check(workers[0].Stop()); check(workers[1].Stop()) }
	}
	stop, w := run(), dial(t, server.ClientURL(), "")
	w.know("shared-x", patient)
	for n := range 8 {
		w.brief(fmt.Sprint("s", n), "Allergy record", object{"scopes": []string{"shared-x"}})
	}
	stop()
	for _, folder := range folders {
		same(t, "each shard's index holds the text", len(filesHolding(private, folder)) > 0, true)
	}
	run()
	w.forget("shared-x", object{"all": true})
	testbed.Eventually(t, func() error {
		for _, folder := range folders {
			for _, path := range must(filepath.Glob(filepath.Join(folder, "*", "*", "*", "*.zap"))) {
				if _, err := os.Stat(path); err == nil {
					return fmt.Errorf("%s is left", path)
				}
			}
		}
		return nil
	})
}

func TestErasuresLeaveNothingInTheBucket(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	w.know("s", webhooks, backups)
	w.forget("s", object{"id": "webhooks", "erase": true})
	w.forget("s", object{"id": "backups", "erase": true})
	w.awaitNoBacklog()
	markers := func() int {
		return len(must(must(w.js.Stream(t.Context(), "KV_TASKBRIEF")).Info(t.Context(), jetstream.WithSubjectFilter("$KV.TASKBRIEF.*.erase.*"))).State.Subjects)
	}
	same(t, "markers", markers(), 2)
	check(bed.Worker.Stop())
	testbed.StartWorker(t, bed.Conn, pipeline.Config{}) // it sweeps at its start, and then every minute
	testbed.Eventually(t, func() error {
		if left := markers(); left > 0 {
			return fmt.Errorf("%d markers are left", left)
		}
		return nil
	})
}

func TestASessionWithAWaitingTaskIsNotIdle(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{SessionTTL: moment})
	seq := w.publish("task.created.waits", object{"id": "t", "subject": "Later", "depends_on": []string{"first"}, "wait_for_dependencies": true})
	w.know("idle", webhooks)
	w.awaitStored("task.forgotten.idle", 1)
	same(t, "forgets", w.count("task.forget.waits"), 0)
	w.publish("task.result.waits", object{"task_id": "first", "output": "done"})
	same(t, "warnings", codes(w.ready(seq).Warnings), none)
	w.awaitStored("task.forgotten.waits", 1)
}

func TestSessionsThatARestoreBringsBackGoAgain(t *testing.T) {
	t.Parallel()
	s := startOwnServer(t, "jetstream {}")
	worker, w := s.startWorker(pipeline.Config{}), s.dial()
	w.know("idle", webhooks)
	w.know("forgotten", patient)
	w.forget("forgotten", object{"all": true})
	check(worker.Stop())
	restore := s.keep("")
	for range 2 {
		worker = s.startWorker(pipeline.Config{SessionTTL: moment, PurgeAfter: moment}.WithAckWait(moment))
		s.dial().awaitStored("task.*.*", 0)
		check(worker.Stop())
		restore()
	}
}
