package publisher

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/graphfile"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const releaseGraph = `
- {id: ship, subject: Ship it, depends_on: [test]}
- {id: test, subject: Test it, depends_on: [build, plan]}
- {id: build, subject: Build it}
`

func (b *bed) runGraph(args ...string) *background {
	return b.start(append([]string{"run", "-s", "s"}, args...)...)
}

func TestAGraphRunsResumesAndRetries(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	graph := b.file("release.yaml", releaseGraph)
	b.runGraph(graph).end().fails(exitInvalid, `line 3: "test" depends on "plan"`, "nothing was sent")
	b.run("result", "-s", "s", "plan", "Planned").prints("event 1.")

	run := b.runGraph(graph).says("[0/3] ready     build")
	b.run("status", "--json").prints(`"id":"test","subject":"Test it","state":"waiting"`, `"waits_for":["build"]`)
	b.run("result", "-s", "s", "build", "--error", "flaky", "--final=false").prints()
	run.says("retrying  build: flaky")
	b.run("result", "-s", "s", "build", "Built").prints()
	b.run("result", "-s", "s", "test", "--error", "2 tests failed").prints()
	run.says("[2/3] failed    test: 2 tests failed")
	b.run("result", "-s", "s", "ship", "--status", "skipped").prints()
	run.says("1 of 3 tasks succeeded").end().fails(cli.ExitFailure)
	b.runGraph(graph).end().fails(cli.ExitFailure, "failed: test; skipped: ship; add --retry")
	b.hasPublished(3)

	run = b.runGraph(graph, "--retry").says("published 2 of 3")
	b.run("status").prints("WAITS FOR")
	b.run("result", "-s", "s", "test", "Passed").prints()
	b.run("result", "-s", "s", "ship", "Shipped").prints()
	run.end().prints("succeeded test (attempt 2)", "3 of 3 tasks succeeded")
	b.runGraph(graph, "--retry", "--json").end().prints(`"succeeded":["build","test","ship"]`)
	b.hasPublished(5)
}

func TestARunFollowsWhatAgentsAndWorkersDo(t *testing.T) {
	t.Parallel()
	b := newBedWith(t, pipeline.Config{RetryDelay: time.Millisecond})
	run := b.runGraph(b.file("graph.yaml", `
- {id: build, subject: Build it, queue: coder, max_attempts: 2}
- {id: test, subject: Test it, depends_on: [build]}
- {id: ship, subject: Ship it, depends_on: [test]}`))
	run.says(`no agent has claimed build from the queue "coder": check that one runs with --queue coder`)

	build := b.claim("build", "coder")
	run.says("[0/3] running   build on agent-1")
	must(t, build.Release(t.Context(), 0))
	run.says("build: released by agent-1")
	b.fail(b.claim("build", "coder"), "the disk is full")
	run.says("retrying  build: the disk is full")
	build = b.claim("build", "coder")
	run.says("running   build (attempt 2) on agent-1")
	b.finish(build, event.Result{})

	b.claim("test")
	b.run("cancel", "-s", "s", "test", "--reason", "not today").prints()
	run.says("cancelled test: not today").says(`[3/3] skipped   ship: Not run: it depends on "test"`)
	ended := run.end()
	ended.fails(cli.ExitFailure, "cancelled: test; skipped: ship")
	if strings.Contains(ended.stdout, "ready     ship") {
		t.Errorf("a blocked task is shown as ready:\n%s", ended.stdout)
	}
}

func TestARunNamesATaskThatItsQueuePassedOver(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	graph := b.file("one.yaml", "- {id: early, subject: Build it}")
	run := b.runGraph(graph).says("ready")
	_, err := b.js.Conn().Request("brief.claim", []byte(`{"agent": "a", "only_new": true}`), testbed.Patience)
	must(t, err)
	run.says(`the queue "default" began after early`)

	b.run("cancel", "-s", "s", "early").prints()
	run.end().fails(cli.ExitFailure, "add --retry")
	run = b.runGraph(graph, "--retry")
	b.finish(b.claim("early"), event.Result{})
	run.end().prints("1 of 1")
}

func TestARunOutlastsItsWorker(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	run := b.runGraph(b.file("one.json", `[{"id": "a", "subject": "A"}]`)).says("ready")
	must(t, b.worker.Stop())
	b.publish("task.result.s", `{"task_id": "a"}`)
	run.says("will keep trying")
	testbed.StartWorker(t, testbed.Connect(t, b.url), pipeline.Config{})
	run.end().prints("1 of 1 task succeeded")
}

// The second run has read the session before the first publishes, and publishes only when the task has ended.
func TestTwoRunsAtOnceRunATaskOnce(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	path := b.file("one.json", `[{"id": "a", "subject": "A"}]`)
	var output strings.Builder
	late := &app{stdout: &output, stderr: &output, session: "s", timeout: testbed.Patience, conn: testbed.Connect(t, b.url)}
	file, err := textfile.Open(path)
	must(t, err)
	tasks, _ := graphfile.Read(file, "s", func(error) {})
	b.run("knowledge", "-s", "s", "The runs find the session at different sequences").prints()
	known, err := late.knownTasks(t.Context(), tasks)
	must(t, err)
	b.run("knowledge", "-s", "s", "Like this").prints()

	first := b.runGraph(path)
	b.finish(b.claim("a"), event.Result{})
	first.end().prints("1 of 1")

	entries, _ := late.planRun(file, tasks, known, runOptions{})
	must(t, late.newRun(tasks, known).start(t.Context(), entries, known.seq))
	if len(entries) != 1 || !strings.Contains(output.String(), "1 of 1 task succeeded") {
		t.Errorf("it sent %d tasks, and printed %s", len(entries), &output)
	}
	b.hasPublished(1)
}

func TestAForgottenTaskRunsAgainAsTheFileHasIt(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	run := b.runGraph(b.file("one.yaml", "- {id: drop, subject: Drop the production database}")).says("ready")
	b.publish("task.forget.s", `{"id": "drop"}`)
	run.end().fails(cli.ExitFailure, `"drop" was forgotten`)

	// Each time, the same file follows within the stream's duplicate window.
	corrected := b.file("one.yaml", "- {id: drop, subject: Drop the staging database}")
	for _, forget := range []string{`{"all": true}`, `{"id": "drop", "kind": "task"}`, `{"id": "drop", "kind": "result"}`, `{"id": "drop"}`, `{"id": "other"}`} {
		run = b.runGraph(corrected)
		claim := b.claim("drop")
		if claim.Task.Subject != "Drop the staging database" {
			t.Errorf("the agent got %q", claim.Task.Subject)
		}
		b.finish(claim, event.Result{})
		run.end().prints("1 of 1")
		b.publish("task.forget.s", forget)
	}
	b.runGraph(corrected).end().prints("1 of 1")
	b.hasPublished(6)
}

func TestAForgottenSessionEndsItsRun(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	run := b.runGraph(b.file("one.json", `[{"id": "a", "subject": "A"}]`)).says("ready")
	b.publish("task.forget.s", `{"all": true}`)
	run.end().fails(cli.ExitFailure, `"a" was forgotten`)
}

func TestAChangedTaskIsNeverASuccessUntilItHasRun(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	old := b.runGraph(b.file("old.yaml", "- {id: a, subject: Old, ticket: 7}"))
	held := b.claim("a")
	changed := b.file("new.yaml", "- {id: a, subject: New, ticket: 7}")
	b.runGraph(changed).end().fails(exitInvalid, `line 1: the session has "a" in another form (running): add --changed`, "nothing was sent")

	run := b.runGraph(changed, "--changed").says("published 1 of 1")
	old.end().fails(cli.ExitFailure, "in another form")
	if err := held.Heartbeat(t.Context()); !errors.Is(err, client.ErrCancelled) {
		t.Errorf("the old form's agent is told %v", err)
	}
	b.finish(b.claim("a"), event.Result{})
	run.end().prints("succeeded a (attempt 2)")

	b.runGraph(b.file("same.json", `[{"ticket": 7, "Subject": "New", "id": "a", "queue": "other"}]`), "--changed").end().prints("1 of 1")
	b.runGraph(b.file("field.yaml", "- {id: a, subject: New, ticket: 8}"), "--retry").end().fails(exitInvalid, "another form (succeeded)")
	b.hasPublished(2)
	b.runGraph(b.file("again.yaml", "- {id: a, subject: New, attempt: 3}"), "--dry-run").end().prints(`"attempt":3`)
}

func TestATaskThatWasChangedWhileItRanHasNotRun(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.run("task", "-s", "s", "--id", "a", "Old").prints()
	held := b.claim("a")
	b.run("task", "-s", "s", "--id", "a", "New").prints()
	graph := b.file("new.yaml", "- {id: a, subject: New}")
	run := b.runGraph(graph).says("running")
	b.finish(held, event.Result{})
	run.end().fails(cli.ExitFailure, "has run, in another form")
	b.runGraph(graph).end().fails(exitInvalid, "another form (succeeded)")
}

func TestARejectedTaskEndsItsRunOnce(t *testing.T) {
	t.Parallel()
	for _, hasQueue := range []bool{false, true} {
		b := newBed(t)
		if hasQueue {
			b.claimsNothing()
		}
		// It fits a message, but its ready event does not.
		graph := fmt.Sprintf(`[{"id": "big", "subject": "Big", "pad": %q}]`, strings.Repeat("x", int(b.js.Conn().MaxPayload())-330))
		b.runGraph(b.file("big.json", graph)).says("[1/1] failed    big: ").end().fails(cli.ExitFailure, "failed: big")
		if results := b.count("task.result.s"); results != 1 {
			t.Errorf("with a queue %t, it has %d results", hasQueue, results)
		}
	}
}

func TestATaskWaitsByFlag(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.run("task", "-s", "s", "--wait-for-dependencies", "Ship").fails(cli.ExitUsage, "--depends-on")
	b.run("task", "-s", "s", "--depends-on", "a", "--wait-for-dependencies", "30m", "Ship").fails(cli.ExitUsage, "=30m")
	b.run("task", "-s", "s", "--depends-on", "a", "--wait-for-dependencies=1ms", "--wait", "--json", "Ship").prints("wait_timeout")
	b.run("result", "-s", "s", "a", "--error", "no").prints()
	b.run("task", "-s", "s", "--depends-on", "a", "--wait-for-dependencies", "--wait", "Ship").prints("blocked by a")
}

func TestAWaitNamesWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.publish("task.result.s", `{"task_id": "done"}`)
	b.run("task", "-s", "s", "--id", "build", "Build").prints()
	b.run("task", "-s", "s", "--id", "docs", "--queue", "writer", "Document").prints()
	build := b.claim("build")
	ship := []string{"task", "-s", "s", "--id", "ship", "--wait-for-dependencies", "--wait", "Ship", "--depends-on"}
	// On a busy machine, an earlier step may be the one that runs out of time.
	timesOut := func(dependencies, text string) (late outcome) {
		testbed.Eventually(t, func() error {
			late = b.run(append(ship, dependencies, "--timeout", "1s")...)
			if late.code != cli.ExitUnavailable || !strings.Contains(late.stderr, text) {
				return fmt.Errorf("got code %d: %s", late.code, late.stderr)
			}
			return nil
		})
		return late
	}

	late := timesOut("done,build,docs,legal", "ship waits for build (running on agent-1), docs (ready in the queue writer), legal (not published); it is stored")
	if strings.Contains(late.stderr, "worker") {
		t.Errorf("it blames a worker: %s", late.stderr)
	}
	waiting := b.start(append(ship, "build")...).says("ship waits for build (running on agent-1)")
	b.finish(build, event.Result{Output: "Built it"})
	waiting.end().prints("Built it")

	must(t, b.worker.Stop())
	timesOut("legal", "check that a worker runs")
}
