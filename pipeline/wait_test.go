//go:build unix

package pipeline_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func waitingTask(id string, dependsOn ...string) object {
	return object{"id": id, "subject": "Step " + id, "depends_on": dependsOn, "wait_for_dependencies": true}
}

func (w *wire) wait(session, id string, dependsOn ...string) uint64 {
	return w.publish("task.created."+session, waitingTask(id, dependsOn...))
}

func (w *wire) succeed(session, id, output string) {
	w.publish("task.result."+session, object{"task_id": id, "output": output})
}

// awaitWaiting waits until that many tasks wait, and every other input has been answered.
func (w *wire) awaitWaiting(want uint64) {
	w.t.Helper()
	testbed.Eventually(w.t, func() error {
		var status event.Status
		if code := w.ask("brief.status", "", &status); code != "" || status.Backlog > 0 || status.Waiting != want {
			return fmt.Errorf("status %q has a backlog of %d and %d waiting, want %d waiting", code, status.Backlog, status.Waiting, want)
		}
		return nil
	})
}

func (w *wire) states(session string) (states []string) {
	var graph event.GraphReply
	same(w.t, "error code", w.ask("brief.graph."+session, "", &graph), "")
	for _, task := range graph.Tasks {
		states = append(states, strings.Join(append([]string{task.ID, task.State}, task.WaitsFor...), " "))
	}
	return states
}

// startWithStream makes the worker's stream for it, with other limits.
func startWithStream(t *testing.T, stream jetstream.StreamConfig, config pipeline.Config) (*wire, *testbed.Worker) {
	w := dial(t, testbed.StartServer(t).ClientURL(), "")
	stream.Name, stream.Subjects, stream.Metadata = "TASKS", []string{"task.>"}, map[string]string{"taskbrief.format": "1"}
	must(w.js.CreateStream(t.Context(), stream))
	return w, testbed.StartWorker(t, w.conn, config)
}

// awaitForgottenIDs waits until the stream would take a repeated answer, so that only a worker can prevent one.
func (w *wire) awaitForgottenIDs() {
	stored := 0
	testbed.Eventually(w.t, func() error {
		if ack := must(w.js.Publish(w.t.Context(), "task.clock", nil, jetstream.WithMsgID("clock"))); !ack.Duplicate {
			stored++
		}
		if stored < 2 {
			return errors.New("the stream remembers the id")
		}
		return nil
	})
}

func TestWaitsEnd(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.succeed("s", "schema", "The schema is in place")
	all, blocked := w.wait("s", "all", "schema", "fixtures"), w.wait("s", "blocked", "lint", "fixtures")
	own, forgotten := w.wait("s", "own", "never"), w.wait("s", "forgotten", "never")
	w.publish("task.result.s", object{"task_id": "fixtures", "error": "flaky", "final": false})
	w.awaitWaiting(4)
	same(t, "ready events", w.count("task.ready.s"), 0)
	same(t, "the graph", w.states("s"), []string{
		"all waiting fixtures", "blocked waiting lint fixtures", "fixtures retrying", "forgotten waiting never",
		"lint unknown", "never unknown", "own waiting never", "schema succeeded",
	})

	w.publish("task.result", object{"session_id": "s", "task_id": "lint", "error": "unused import", "final": object{"odd": true}})
	same(t, "blocked", w.ready(blocked).Blocked, []string{"lint"})
	w.know("s", object{"id": "late", "content": "Step all needs the staging flag"})
	w.succeed("s", "fixtures", "The fixtures are loaded")
	brief := w.ready(all)
	same(t, "a satisfied brief", []any{brief.Seq, brief.Blocked, brief.Missing, codes(brief.Warnings)}, []any{all, none, none, none})
	same(t, "has both results", strings.Contains(brief.Context, "is in place") && strings.Contains(brief.Context, "are loaded"), true)

	w.succeed("s", "own", "Done by hand")
	w.forget("s", object{"id": "forgotten"})
	late := waitingTask("late", "never")
	late["wait_for_dependencies"] = "50ms"
	for seq, code := range map[uint64]string{
		own: "wait_cancelled", forgotten: "wait_cancelled", w.publish("task.created.s", late): "wait_timeout",
		w.wait("s", "x", "y"): "dependency_cycle", w.wait("s", "y", "x"): "dependency_cycle",
	} {
		brief := w.ready(seq)
		same(t, code, []any{codes(brief.Warnings), len(brief.Missing)}, []any{[]string{code}, 1})
		same(t, "the prompt names it", strings.Contains(brief.Prompt, fmt.Sprintf("no result yet: %q", brief.Missing[0])), true)
	}
	w.awaitWaiting(0)
	same(t, "ready events", w.count("task.ready.s"), 7)
}

func TestAReleasedTaskKeepsItsTrace(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	task := waitingTask("b", "a")
	task["session_id"] = "s"
	ack := must(w.js.PublishMsg(t.Context(), &nats.Msg{Subject: "task.created", Header: nats.Header{"traceparent": {trace}}, Data: bodyOf(task)}))
	w.succeed("s", "a", "built")
	same(t, "trace", w.answer("ready", ack.Sequence, new(event.Ready)).Header.Get("traceparent"), trace)
}

func TestATrapTwoStepsBackReachesTheBrief(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.know("s", webhooks, backups)
	w.ready(w.publish("task.created.s", object{"id": "survey", "subject": "Survey the legacy database"}))
	w.succeed("s", "survey", "Listed forty tables with their owners and sizes. Beware that amounts in the orders table are in cents, except before 2019.")
	w.wait("s", "copy", "survey")
	w.succeed("s", "copy", "Everything was copied to the warehouse")
	task := object{"id": "report", "description": "Write the yearly revenue report for the board, with a chart of orders by region", "depends_on": []string{"copy"}}
	same(t, "without the field", ids(w.ready(w.publish("task.created.s", task)).Hits), none)

	task["wait_for_dependencies"] = true
	var asked event.Ready
	w.ask("brief.enrich.s", task, &asked)
	same(t, "asked", ids(asked.Brief.Hits), []string{"survey"})
	same(t, "published", ids(w.ready(w.publish("task.created.s", task)).Hits), []string{"survey"})
	task["auto_search"] = object{"preset": "high_precision"}
	same(t, "with high precision", ids(w.ready(w.publish("task.created.s", task)).Hits), none)
	delete(task, "auto_search")
	task["description"] = "Resize the logo"
	same(t, "a task that has nothing to do with it", ids(w.ready(w.publish("task.created.s", task)).Hits), none)
}

func TestWaitingOutlastsWorkersAndTheirShards(t *testing.T) {
	t.Parallel()
	w, first := startWithStream(t, jetstream.StreamConfig{Duplicates: 2 * time.Second}, pipeline.Config{})
	const sessions = 12
	for n := range sessions {
		for _, id := range []string{"1", "2", "3"} {
			w.wait(fmt.Sprint("s", n), "after-"+id, id)
		}
	}
	w.awaitWaiting(3 * sessions)
	workers := []*testbed.Worker{first}
	for round, shards := range [][]int{{1, 2, 2}, {1, 2, 3}, {1}} {
		for _, worker := range workers {
			check(worker.Stop())
		}
		w.awaitForgottenIDs()
		free := func(from, to int) {
			for n := from; n < to; n++ {
				w.succeed(fmt.Sprint("s", n), fmt.Sprint(round+1), "done")
			}
		}
		free(0, sessions/2) // while no worker runs
		workers = nil
		for _, shard := range shards {
			workers = append(workers, testbed.StartWorker(t, w.conn, pipeline.Config{Shard: shard, Shards: slices.Max(shards)}))
		}
		free(sessions/2, sessions)
		w.awaitWaiting(uint64((2 - round) * sessions))
		same(t, "ready events", w.count("task.ready.*"), uint64((round+1)*sessions))
	}
}

// The answers leave the stream in each way that they can, and then a worker starts with less and less to go by.
func TestAnAnswerThatIsGoneIsNotRepeated(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]pipeline.Config{"expired": {OutputTTL: 100 * time.Millisecond}, "erased": {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, worker := startWithStream(t, jetstream.StreamConfig{Duplicates: 500 * time.Millisecond}, config)
			patient := w.wait("s", "patient", "last")
			w.know("s", object{"id": "secret", "content": "Step b"})
			task := waitingTask("b", "a")
			task["auto_search"] = anyScore["auto_search"]
			seq := w.publish("task.created.s", task)
			w.succeed("s", "a", "built")
			same(t, "hits", slices.Contains(ids(w.ready(seq).Hits), "secret"), true)
			if name == "erased" {
				same(t, "briefed", w.forget("s", object{"id": "secret", "erase": true}).Briefed, []string{"b"})
			}
			w.awaitStored("task.ready.s", 0) // although an older task waits

			repeats := must(w.conn.SubscribeSync("task.ready.s"))
			for _, lose := range []func(){func() {}, func() { check(w.js.DeleteKeyValue(t.Context(), "TASKBRIEF")) }} {
				check(worker.Stop())
				w.awaitForgottenIDs()
				lose()
				worker = testbed.StartWorker(t, w.conn, config)
				w.awaitWaiting(1)
			}
			w.succeed("s", "last", "done")
			w.ready(patient)
			w.awaitWaiting(0)
			delivered, _, _ := repeats.Pending()
			same(t, "ready events since", delivered, 1)
		})
	}
}

func TestErasingAWaitingTaskAnswersItAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, request := range []object{{"id": "b", "erase": true}, {"all": true, "erase": true}} {
		w, _ := start(t, pipeline.Config{})
		seq := w.wait("s", "b", "a")
		report := w.forget("s", request)
		same(t, "warnings", codes(w.ready(seq).Warnings), []string{"wait_cancelled"})
		same(t, "what is left", []any{codes(report.NotErased), w.count("task.created.s"), w.count("task.ready.s")}, []any{none, uint64(0), uint64(0)})
	}
}

// answerAsTheRelease does what a worker does that does not know the field.
func (w *wire) answerAsTheRelease(seq uint64) {
	task := must(w.stream().GetMsg(w.t.Context(), seq))
	must(w.js.Publish(w.t.Context(), "task.ready.s", []byte(`{}`), jetstream.WithMsgID(fmt.Sprintf("taskbrief-%d-%x", seq, task.Time.UnixNano()))))
}

func TestWhatAnEarlierReleaseAnsweredDoesNotWait(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	check(bed.Worker.Stop())
	expired := w.wait("s", "expired", "a")
	notes := must(w.js.KeyValue(t.Context(), "TASKBRIEF"))
	epoch := strconv.FormatInt(w.stream().CachedInfo().Created.UnixNano(), 36)
	must(notes.PutString(t.Context(), epoch+".taskbrief-tasks", fmt.Sprint(expired)))
	check(w.stream().DeleteConsumer(t.Context(), "taskbrief-tasks"))
	w.answerAsTheRelease(w.wait("s", "before", "a"))

	testbed.StartWorker(t, bed.Conn, pipeline.Config{})
	w.answerAsTheRelease(w.wait("s", "beside", "a"))
	held := w.wait("s", "held", "a")
	w.awaitWaiting(1)
	w.succeed("s", "a", "done")
	w.ready(held)
	w.awaitWaiting(0)
	same(t, "ready events", w.count("task.ready.s"), 3)
}

func TestARestoredStreamWaitsAgain(t *testing.T) {
	t.Parallel()
	folder, backup := t.TempDir(), t.TempDir()
	serve := func(work func(w *wire)) {
		server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: folder, Logger: testbed.Logger(t)}))
		defer broker.Stop(server)
		w := dial(t, server.ClientURL(), "")
		defer w.conn.Close()
		worker := testbed.StartWorker(t, w.conn, pipeline.Config{})
		work(w)
		check(worker.Stop())
	}
	var seq uint64
	serve(func(w *wire) {
		w.wait("s", "early", "a")
		seq = w.wait("s", "late", "b")
		w.succeed("s", "a", "done")
		w.awaitWaiting(1)
	})
	stream := filepath.Join(folder, "jetstream", "$G", "streams", "TASKS")
	check(os.CopyFS(backup, os.DirFS(stream)))
	serve(func(w *wire) {
		w.succeed("s", "b", "lost with the stream")
		w.ready(seq)
		w.forget("s", object{"id": "nothing", "erase": true}) // which makes the bucket say that it was answered
	})
	check(os.RemoveAll(stream))
	check(os.CopyFS(stream, os.DirFS(backup)))
	serve(func(w *wire) {
		w.awaitWaiting(1)
		w.succeed("s", "b", "done again")
		same(t, "has the new result", strings.Contains(w.ready(seq).Context, "done again"), true)
		same(t, "ready events", w.count("task.ready.s"), 2)
	})
}

func TestOneResultFreesAllAndTheRestAreRejected(t *testing.T) {
	t.Parallel()
	const limit = 1024
	w, _ := startWithStream(t, jetstream.StreamConfig{MaxMsgSize: 4 * limit}, pipeline.Config{Brief: enrich.Config{Defaults: event.Options{Enabled: new(false)}}})
	for n := range limit {
		w.wait("s", fmt.Sprint(n), "a")
	}
	var rejected event.Rejected
	w.answer("rejected", w.wait("s", "more", "a"), &rejected)
	same(t, "rejection", []any{rejected.Code, rejected.ID, strings.Contains(rejected.Message, "1024 tasks")}, []any{"too_many_waiting", "more", true})
	same(t, "its state", slices.Contains(w.states("s"), "more rejected"), true)
	w.succeed("s", "b", "done")
	w.ready(w.wait("s", "need not wait", "b"))

	w.succeed("s", "a", "done")
	w.awaitWaiting(0)
	same(t, "ready events", w.count("task.ready.s"), limit+1)
}

func TestEverySpellingOfTheFieldWaits(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	for _, field := range []string{"WaIt_for_dependencies", "waitForDependencies", "WAIT-FOR-DEPENDENCIES"} {
		w.publish("task.created.s", object{"id": field, "subject": "Ship", "depends_on": "build", field: true})
	}
	w.awaitWaiting(3)
	same(t, "ready events", w.count("task.ready.s"), 0)
}

func TestTheGraphComesInPagesAndByID(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{Brief: enrich.Config{Defaults: event.Options{Enabled: new(false)}}})
	c := must(client.New(w.conn, client.Config{}))
	tasks := make([]client.Outgoing, 2100)
	for n := range tasks {
		tasks[n] = client.Outgoing{Session: "s", Input: event.Task{ID: fmt.Sprint(n), Subject: fmt.Sprint("Job ", n), Remember: new(false)}}
	}
	must(c.PublishAll(t.Context(), tasks, nil))
	w.awaitNoBacklog()
	for want, ids := range map[int][]string{len(tasks): nil, 2: {"7", "1999", "none"}} {
		graph := must(c.Graph(t.Context(), "s", ids...))
		whole := slices.DeleteFunc(graph.Tasks, func(task event.GraphTask) bool { return task.Subject != "Job "+task.ID || task.ReadySeq == 0 })
		same(t, "tasks with their subjects and briefs", len(whole), want)
	}
}
