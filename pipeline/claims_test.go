//go:build unix

package pipeline_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (w *wire) task(session, id string, fields ...object) uint64 {
	task := object{"id": id, "subject": "Step " + id}
	for _, more := range fields {
		maps.Copy(task, more)
	}
	return w.publish("task.created."+session, task)
}

// claim returns the zero claim if there is no task.
func (w *wire) claim(fields ...object) (claim event.Claim) {
	w.t.Helper()
	request := object{"agent": "ann"}
	for _, more := range fields {
		maps.Copy(request, more)
	}
	same(w.t, "the claim's error", w.ask("brief.claim", request, &claim), "")
	return claim
}

func (w *wire) awaitClaim(id string, fields ...object) event.Claim {
	w.t.Helper()
	claim := w.claim(append(fields, object{"wait": "30s"})...)
	if claim.Task == nil || claim.Task.ID != id {
		w.t.Fatalf("claimed %+v, want %s", claim.Task, id)
	}
	return claim
}

// call returns the status and the code of a refusal, or "".
func (w *wire) call(name string, claim event.Claim, fields ...object) string {
	request := object{"claim": claim.Claim}
	for _, more := range fields {
		maps.Copy(request, more)
	}
	reply := must(w.conn.Request(w.prefix+"brief."+name, bodyOf(request), testbed.Patience))
	var refusal event.Warning
	check(json.Unmarshal(reply.Data, &refusal))
	return strings.TrimSpace(reply.Header.Get(micro.ErrorCodeHeader) + " " + refusal.Code)
}

// drain finishes the tasks with some ids, in their order, and then must find no other.
func (w *wire) drain(ids []string, fields ...object) {
	w.t.Helper()
	for _, id := range ids {
		same(w.t, "the result's error", w.call("result", w.awaitClaim(id, fields...)), "")
	}
	if claim := w.claim(fields...); claim.Task != nil {
		w.t.Errorf("claimed %s after %q", claim.Task.ID, ids)
	}
}

func (w *wire) awaitStates(session string, want ...string) {
	w.t.Helper()
	testbed.Eventually(w.t, func() error {
		if got := w.states(session); !slices.Equal(got, want) {
			return fmt.Errorf("the states are %q, want %q", got, want)
		}
		return nil
	})
}

func (w *wire) result(session, id string) (result event.Document) {
	w.t.Helper()
	same(w.t, "the error for "+id, w.ask("brief.get."+session, object{"kind": "result", "id": id}, &result), "")
	return result
}

func TestQueuesAreTriedInOrderAndTheOldestTaskGoesFirst(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.task("s", "old", object{"remember": false})
	w.task("other", "elsewhere")
	w.task("s", "new")
	w.task("s", "hotfix", object{"queue": "urgent"})
	w.task("s", "review", object{"queue": "reviews"})
	w.task("s", "done")
	w.succeed("s", "done", "")
	w.know("s", object{"id": "imported", "kind": "task", "content": "Only a definition"})
	w.drain([]string{"hotfix", "old", "new"}, object{"queues": []string{"urgent", "default"}, "session": "s"})
	w.drain([]string{"elsewhere"})
	w.drain(none, object{"queues": "reviews", "only_new": true})
	w.task("s", "old")
	w.drain([]string{"old"})
}

func TestTheBriefIsMadeWhenTheTaskIsClaimed(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	text := object{"subject": "Verify webhook signatures", "auto_search": anyScore["auto_search"]}
	w.ready(w.task("s", "first", text))
	w.ready(w.task("s", "second", text, object{"description": "And reject stale deliveries"}))
	w.ready(w.task("s", "review", text, object{"description": "Judge it", "depends_on": []string{"second"}, "queue": "reviews"}))
	w.know("s", webhooks)
	w.awaitClaim("first")
	brief := w.awaitClaim("second", object{"agent": "bob"}).Task.Brief
	same(t, "hits, without its dependent", slices.Sorted(slices.Values(ids(brief.Hits))), []string{"first", "webhooks"})
	same(t, "says who runs the other", strings.Contains(brief.Context, "(running now, by ann)"), true)
	same(t, "states", w.states("s"), []string{"first running", "review ready", "second running"})

	var status event.Status
	w.ask("brief.status", "", &status)
	same(t, "status", fmt.Sprint(status.Queues[0].Running, status.Queues[0].Outcomes, " ", status.Running[1].Agent), "2 map[claimed:2] bob")
	same(t, "briefed", w.forget("s", object{"id": "webhooks", "erase": true}).Briefed, []string{"first", "second"})
	same(t, "the claims outlast the erasure", w.states("s"), []string{"first running", "review ready", "second running"})
}

func TestValuesReachDependentsAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	value := json.RawMessage(`{"password":"hunter2hunter2","n":12345678901234567890}`)
	w.task("s", "plan", object{"description": "Cover refunds too"})
	w.wait("s", "code", "plan")
	w.call("result", w.awaitClaim("plan"), object{"output": strings.Repeat("Planned. ", 50), "value": value})
	brief := w.awaitClaim("code").Task.Brief
	same(t, "inputs", brief.Inputs, map[string]json.RawMessage{"plan": value})
	same(t, "the prompt has what was asked, and no value", []bool{strings.Contains(brief.Prompt, "Task: Cover refunds too"), strings.Contains(brief.Prompt, "1234567")}, []bool{true, false})
}

func TestAFailureIsTriedAgainUntilItIsFinal(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{RetryDelay: 20 * time.Millisecond})
	w.task("s", "flaky", object{"max_attempts": 3})
	w.wait("s", "next", "flaky")
	for attempt := 1; attempt <= 3; attempt++ {
		claim := w.awaitClaim("flaky", object{"max_attempts": 1})
		same(t, "attempt and earlier failures", []int{max(claim.Task.Attempt, 1), len(claim.Task.Brief.Results)}, []int{attempt, attempt - 1})
		for range 2 { // a repeat is safe
			var reply event.ResultReply
			w.ask("brief.result", object{"claim": claim.Claim, "error": fmt.Sprint("fault ", attempt)}, &reply)
			same(t, "final", reply.Final, attempt == 3)
		}
	}
	w.awaitStates("s", "flaky failed", "next skipped")
	w.awaitStored("task.ready.s", 4)
	same(t, "results", w.count("task.result.s"), 4)
}

func TestARetryWaitsForAReopenedDependencyButNotForAnErasedOne(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{RetryDelay: time.Millisecond})
	w.succeed("s", "a", "")
	w.task("s", "b", object{"depends_on": []string{"a"}, "wait_for_dependencies": true, "max_attempts": 3})
	first := w.awaitClaim("b")
	w.task("s", "a", object{"attempt": 2})
	w.call("result", first, object{"error": "no"})
	w.awaitStates("s", "a ready", "b waiting a")
	w.call("result", w.awaitClaim("a"))
	second := w.awaitClaim("b")
	w.forget("s", object{"id": "a", "erase": true})
	w.call("result", second, object{"error": "no"})
	same(t, "missing", w.awaitClaim("b").Task.Brief.Missing, []string{"a"})
}

func TestADelayHoldsATaskBackAndUsesNoAttempt(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{RetryDelay: time.Hour})
	w.task("s", "a")
	same(t, "release", w.call("release", w.awaitClaim("a"), object{"delay": 0.05}), "")
	again := w.awaitClaim("a", object{"max_attempts": 2})
	same(t, "attempt", again.Task.Attempt, 0)
	w.call("result", again, object{"error": "no"})
	w.awaitStored("task.ready.s", 2)
	w.task("s", "b")
	w.call("release", w.awaitClaim("b"), object{"delay": "1h"})
	w.drain(none)
}

func TestATaskThatKillsItsAgentsFails(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{Lease: 50 * time.Millisecond})
	w.task("s", "a")
	first := w.awaitClaim("a")
	same(t, "the successor is told", strings.Contains(w.awaitClaim("a").Task.Brief.Prompt, `The agent "ann" began this task`), true)
	same(t, "the first one's calls", []string{w.call("heartbeat", first), w.call("result", first)}, []string{"409 lost", "409 lost"})
	testbed.Eventually(t, func() error { // so short a lease can end before its claim is answered
		for range 8 {
			w.claim(object{"wait": 0.2})
		}
		if states := w.states("s"); states[0] != "a failed" {
			return errors.New(states[0])
		}
		return nil
	})
	same(t, "ten claims and their ends", w.count("task.claim.s"), 20)
	same(t, "it says why", strings.HasPrefix(w.result("s", "a").Content, "10 agents in a row"), true)
}

func TestACancelledTaskStaysCancelled(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	for session, cancel := range map[string]struct {
		kind string
		body object
	}{
		"result": {"result", object{"task_id": "a", "status": "cancelled"}},
		"forget": {"forget", object{"id": "a"}},
		"all":    {"forget", object{"all": true}},
		"erase":  {"forget", object{"all": true, "erase": true}},
	} {
		w.task(session, "a")
		claim := w.awaitClaim("a", object{"session": session})
		w.publish("task."+cancel.kind+"."+session, cancel.body)
		before := w.count("task.result." + session)
		for _, name := range []string{"heartbeat", "result", "release"} {
			same(t, session+" "+name, w.call(name, claim), "409 cancelled")
		}
		same(t, "stored", w.count("task.result."+session), before)
		w.task(session, "a")
		w.publish("task."+cancel.kind+"."+session, cancel.body)
		w.drain(none, object{"session": session})
	}
}

func TestABadClaimChangesNothing(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.task("s", "a")
	claim := w.awaitClaim("a")
	forged := []byte(claim.Claim)
	forged[20] = map[bool]byte{true: 'B', false: 'A'}[forged[20] == 'A']
	for token, want := range map[string]string{"": "400 missing_field", "x": "400 invalid_claim", string(forged): "409 lost"} {
		same(t, token, w.call("result", event.Claim{Claim: token}), want)
	}
	same(t, "another task's result", w.call("result", claim, object{"task_id": "b"}), "400 invalid_field")
	for _, bad := range []object{{}, {"agent": "a", "wait": "31s"}, {"agent": "a", "queue": "q"}, {"agent": "a", "queues": []string{"a.>"}}, {"agent": "a\nb"}} {
		same(t, fmt.Sprint(bad), w.ask("brief.claim", bad, nil), "400")
	}
	same(t, "states", w.states("s"), []string{"a running"})
}

func TestAClaimWhoseAgentHasGoneIsHandedBack(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{Lease: time.Hour})
	w.task("s", "a")
	check(w.conn.PublishRequest("brief.claim", w.conn.NewInbox(), bodyOf(object{"agent": "gone", "wait": 30})))
	w.awaitStored("task.claim.s", 2)
	same(t, "told of a run", strings.Contains(w.awaitClaim("a").Task.Brief.Prompt, "gone"), false)
}

func TestQueuedTasksOutlastARestartAndRetention(t *testing.T) {
	t.Parallel()
	config := pipeline.Config{OutputTTL: 300 * time.Millisecond, SessionTTL: 300 * time.Millisecond}
	w, bed := start(t, config)
	w.drain(none)
	for _, id := range []string{"held", "finished", "queued"} {
		w.task("s", id)
	}
	held := w.awaitClaim("held")
	w.call("result", w.awaitClaim("finished"))
	w.forget("s", object{"id": "finished", "kind": "result", "erase": true})
	w.know("idle", webhooks)
	w.awaitStored("task.forget.idle", 1)
	w.awaitStored("task.ready.s", 0)
	check(bed.Worker.Stop())

	testbed.StartWorker(t, bed.Conn, config)
	same(t, "the claim from before", w.call("heartbeat", held), "")
	w.drain([]string{"queued"})
}

func TestAgentsShareTasksAcrossWorkersAndShards(t *testing.T) {
	t.Parallel()
	const tasks = 120
	w, bed := start(t, pipeline.Config{Shard: 1, Shards: 3})
	for _, shard := range []int{1, 2} { // and the third is dead
		testbed.StartWorker(t, testbed.Connect(t, bed.URL), pipeline.Config{Shard: shard, Shards: 3})
	}
	w.drain(none)
	claimed := make(chan string, 2*tasks)
	var agents sync.WaitGroup
	stop := make(chan struct{})
	for range 8 {
		agents.Go(func() {
			for {
				select {
				case <-stop:
					return
				default:
				}
				if claim := w.claim(object{"wait": 0.2}); claim.Task != nil {
					claimed <- claim.Task.ID
					w.call("result", claim)
				}
			}
		})
	}
	live := map[string]bool{}
	for n := range tasks {
		session := fmt.Sprint("s", n%30)
		w.task(session, fmt.Sprint(n))
		if !pipeline.ShardOwns(3, 3, session) {
			live[fmt.Sprint(n)] = true
		}
	}
	for range len(live) {
		select {
		case id := <-claimed:
			same(t, "claimed once: "+id, live[id], true)
			delete(live, id)
		case <-time.After(testbed.Patience):
			t.Errorf("%d tasks were not claimed", len(live))
			close(stop)
			agents.Wait()
			return
		}
	}
	close(stop)
	agents.Wait()
	same(t, "claimed again", len(claimed), 0)
}

func TestAnEventThatLostARaceIsTakenOut(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	run := nats.Header{"Taskbrief-Run": {fmt.Sprint(w.task("s", "a"))}}
	w.succeed("s", "a", "first")
	must(w.js.PublishMsg(t.Context(), &nats.Msg{Subject: "task.result.s", Header: run, Data: bodyOf(object{"task_id": "a", "status": "cancelled"})}))
	must(w.js.PublishMsg(t.Context(), &nats.Msg{Subject: "task.created.s", Header: run, Data: bodyOf(object{"id": "a", "subject": "Again", "attempt": 2})}))
	waits := object{"id": "a", "subject": "Again", "attempt": 2, "depends_on": []string{"b"}, "wait_for_dependencies": true}
	must(w.js.PublishMsg(t.Context(), &nats.Msg{Subject: "task.created.s", Header: run, Data: bodyOf(waits)}))
	w.awaitNoBacklog()
	w.awaitStored("task.created.s", 1)
	w.awaitWaiting(0)
	same(t, "tasks, results and briefs", []uint64{w.count("task.created.s"), w.count("task.result.s"), w.count("task.ready.s")}, []uint64{1, 1, 1})
	same(t, "states", w.states("s"), []string{"a succeeded"})
}

func TestAnAgentForOneSessionsNewTasksLeavesTheRestToOthers(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.task("a", "old a")
	w.task("b", "old b")
	for _, session := range []string{"a", "b"} {
		request := object{"session": session, "only_new": true}
		w.drain(none, request)
		w.task(session, "new")
		w.drain([]string{"new"}, request)
	}
	w.drain([]string{"old a", "old b"})
}

func TestAResultOutlastsTheErasureOfItsTask(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	w.task("s", "a")
	w.call("result", w.awaitClaim("a"), object{"output": "The answer"})
	w.forget("s", object{"id": "a", "kind": "task", "erase": true})
	check(bed.Worker.Stop())
	testbed.StartWorker(t, bed.Conn, pipeline.Config{})
	same(t, "for a new worker", w.result("s", "a").Content, "The answer")
}

func TestAFailedGraphRunsAgainAsItWasFirstPublished(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{RetryDelay: time.Millisecond})
	publish := func() {
		w.task("s", "a", object{"max_attempts": 2})
		w.wait("s", "b", "a")
	}
	publish()
	for range 2 {
		w.call("result", w.awaitClaim("a"), object{"error": "no"})
	}
	w.awaitStates("s", "a failed", "b skipped")
	publish()
	w.call("result", w.awaitClaim("a"))
	w.awaitClaim("b")
}

func TestATaskOutlastsItsIdleSessionUntilItsQueuesFirstClaim(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{SessionTTL: 200 * time.Millisecond})
	w.ready(w.task("s", "a", object{"queue": "nightly"}))
	w.ready(w.task("unclaimed", "b"))
	w.awaitStored("task.forget.unclaimed", 1)
	w.drain([]string{"a"}, object{"queues": "nightly"})
}

func TestSessionsThatAreBeingBuiltHoldUpNoOtherAndGiveWholeBriefs(t *testing.T) {
	t.Parallel()
	const slow = 7
	w, bed := start(t, pipeline.Config{})
	w.know("shared-slow", object{"content": "Never deploy on a Friday", "pinned": true})
	w.task("s", "scoped", object{"scopes": []string{"shared-slow"}})
	for n := range slow {
		w.know(fmt.Sprint(n, "-slow"), webhooks)
		w.task(fmt.Sprint(n, "-slow"), "held up")
	}
	w.task("fine", "free")
	w.awaitNoBacklog()
	check(bed.Worker.Stop())

	built := make(chan struct{})
	build := sync.OnceFunc(func() { close(built) })
	defer build()
	testbed.StartWorker(t, bed.Conn, pipeline.Config{}.WithAckWait(testbed.Patience).BeforeApply(func(record journal.Record) {
		if strings.HasSuffix(record.Subject, "-slow") {
			<-built
		}
	}))
	w.awaitClaim("free")
	build()
	brief := w.awaitClaim("scoped", object{"session": "s"}).Task.Brief
	same(t, "the scope's rules", len(brief.Pinned), 1)
	for range slow {
		same(t, "degraded", w.awaitClaim("held up").Task.Brief.Degraded, false)
	}
}

func TestANoteThatExpiredInTheQueueIsNotInTheBrief(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.succeed("s", "a", "")
	w.wait("s", "b", "a")
	w.know("s", object{"content": "Deploys are frozen", "pinned": true, "expires": time.Now().Add(50 * time.Millisecond)})
	testbed.Eventually(t, func() error {
		claim := w.awaitClaim("b")
		if len(claim.Task.Brief.Pinned) == 0 {
			return nil
		}
		w.call("release", claim)
		return errors.New("the brief still has the note")
	})
}

func TestATaskWithMoreDependenciesThanAClaimCanListRuns(t *testing.T) {
	t.Parallel()
	url := testbed.StartServer(t).ClientURL()
	w := dial(t, url, "")
	must(w.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "TASKS", Subjects: []string{"task.>"}, MaxMsgSize: 4096}))
	testbed.StartWorker(t, w.conn, pipeline.Config{})
	var parts []string
	for n := range 100 {
		parts = append(parts, fmt.Sprint(n))
		w.publish("task.result.s", object{"task_id": n, "value": n})
	}
	w.task("s", "sum", object{"depends_on": parts})
	same(t, "inputs", len(w.awaitClaim("sum").Task.Brief.Inputs), len(parts))
}

func TestABriefSaysThatADependencyWasSentBack(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.task("s", "code")
	w.wait("s", "review", "code")
	w.call("result", w.awaitClaim("code"), object{"output": "First version"})
	const note = `being done again: "code"`
	before := w.awaitClaim("review")
	w.call("release", before)
	w.task("s", "code", object{"attempt": 2})
	after := w.awaitClaim("review")
	same(t, "before and after", []bool{strings.Contains(before.Task.Brief.Prompt, note), strings.Contains(after.Task.Brief.Prompt, note)}, []bool{false, true})
}

func TestAClaimsResultIsStoredAsItWasSentWithoutItsToken(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{})
	w.task("s", "a", object{"max_attempts": 2})
	w.call("result", w.awaitClaim("a"), object{"attempt": 9, "cost": json.Number("1.50"), "error": object{"code": 5}})
	stored := must(w.stream().GetLastMsgForSubject(t.Context(), "task.result.s"))
	same(t, "stored", string(stored.Data), `{"task_id":"a","attempt":1,"final":false,"cost":1.50,"error":{"code":5}}`)
}

func TestACancelledClaimIsCountedOnceAmongWorkers(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	testbed.StartWorker(t, testbed.Connect(t, bed.URL), pipeline.Config{})
	for id, end := range map[string]func(event.Claim){
		"by a result":    func(event.Claim) { w.publish("task.result.s", object{"task_id": "by a result", "status": "cancelled"}) },
		"by a forget":    func(event.Claim) { w.forget("s", object{"id": "by a forget"}) },
		"with all":       func(event.Claim) { w.forget("s", object{"all": true}) },
		"by a reopening": func(event.Claim) { w.task("s", "by a reopening", object{"attempt": 2, "queue": "other"}) },
		"not at all":     func(claim event.Claim) { w.call("result", claim) },
	} {
		w.task("s", id)
		claim := w.awaitClaim(id)
		w.task("s", id) // the same attempt again leaves the claim alone
		end(claim)
	}
	testbed.Eventually(t, func() error {
		var status event.Status
		w.ask("brief.status", object{}, &status)
		if got := fmt.Sprint(len(status.Workers), status.Queues[0].Outcomes); got != "2 map[cancelled:4 claimed:5 succeeded:1]" {
			return fmt.Errorf("the workers and their outcomes are %s", got)
		}
		return nil
	})
}

func TestAClaimsCallsDoNotReadItsSessionsLargeEventsAgain(t *testing.T) {
	t.Parallel()
	const size = 200_000
	url := testbed.StartServer(t).ClientURL()
	workerConn := testbed.Connect(t, url)
	testbed.StartWorker(t, workerConn, pipeline.Config{})
	w := dial(t, url, "")
	w.know("s", object{"id": "large", "content": strings.Repeat("filler ", size/7)})
	w.task("s", "first")
	w.call("result", w.awaitClaim("first"))
	w.awaitNoBacklog()
	before := workerConn.Stats().InBytes
	for n := range 10 {
		id := fmt.Sprint("t", n)
		w.task("s", id)
		claim := w.awaitClaim(id)
		same(t, "the heartbeat and the result", w.call("heartbeat", claim)+w.call("result", claim), "")
	}
	if read := workerConn.Stats().InBytes - before; read > 5*size { // a chore may read it meanwhile
		t.Errorf("the worker read %d bytes", read)
	}
}
