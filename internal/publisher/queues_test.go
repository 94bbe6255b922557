package publisher

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *bed) tryClaim(wait time.Duration, queues []string) *client.Claim {
	b.t.Helper()
	c, err := client.New(b.js.Conn(), client.Config{})
	must(b.t, err)
	claim, err := c.Claim(b.t.Context(), event.ClaimRequest{Agent: "agent-1", Queues: queues, Wait: event.Duration(wait)})
	must(b.t, err)
	return claim
}

// claim takes the next task, which must have that id.
func (b *bed) claim(id string, queues ...string) *client.Claim {
	b.t.Helper()
	claim := b.tryClaim(event.MaxClaimWait, queues)
	if claim == nil || claim.Task.ID != id {
		b.t.Fatalf("claimed %+v, want %s", claim, id)
	}
	return claim
}

func (b *bed) claimsNothing() {
	b.t.Helper()
	if claim := b.tryClaim(0, nil); claim != nil {
		b.t.Fatalf("claimed %s", claim.Task.ID)
	}
}

func (b *bed) finish(claim *client.Claim, result event.Result) {
	b.t.Helper()
	_, err := claim.Finish(b.t.Context(), result)
	must(b.t, err)
}

func (b *bed) fail(claim *client.Claim, why string) {
	b.t.Helper()
	b.finish(claim, event.Result{Error: why})
}

func (b *bed) stream() jetstream.Stream {
	b.t.Helper()
	stream, err := b.js.Stream(b.t.Context(), "TASKS")
	must(b.t, err)
	return stream
}

func (b *bed) count(subject string) uint64 {
	b.t.Helper()
	info, err := b.stream().Info(b.t.Context(), jetstream.WithSubjectFilter(subject))
	must(b.t, err)
	return info.State.Subjects[subject]
}

func (b *bed) hasPublished(tasks uint64) {
	b.t.Helper()
	if got := b.count("task.created.s"); got != tasks {
		b.t.Errorf("the stream has %d tasks, want %d", got, tasks)
	}
}

// eventuallyPrints repeats a command until it prints a text.
func (b *bed) eventuallyPrints(text string, args ...string) (printed outcome) {
	b.t.Helper()
	testbed.Eventually(b.t, func() error {
		if printed = b.run(args...); !strings.Contains(printed.stdout, text) {
			return errors.New(printed.stdout + printed.stderr)
		}
		return nil
	})
	return printed
}

func (b *bed) waits(id, dependencies string) {
	b.t.Helper()
	b.run("task", "-s", "s", "--id", id, "--depends-on", dependencies, "--wait-for-dependencies", "Do "+id).prints()
}

func TestCancel(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	for _, id := range []string{"done", "held", "queued"} {
		b.run("task", "-s", "s", "--id", id, "--max-attempts", "3", "Do "+id).prints()
	}
	b.waits("after", "held,ghost")
	b.finish(b.claim("done"), event.Result{Output: "It is done"})
	held := b.claim("held")

	some := b.run("cancel", "-s", "s", "typo", "held", "--reason", "Withdrawn")
	some.fails(exitNotFound, `session s has no published task "typo"`)
	some.check(exitNotFound, some.stdout, []string{"Cancelled held, which was running on agent-1."})
	if _, err := held.Finish(t.Context(), event.Result{}); !errors.Is(err, client.ErrCancelled) {
		t.Errorf("its agent is told %v", err)
	}
	b.run("cancel", "-s", "s", "--json", "queued").prints(`"id":"queued"`, `"was":"ready"`)
	b.claimsNothing()

	b.run("cancel", "-s", "s", "done").fails(cli.ExitFailure, `"done" has already ended (succeeded)`)
	b.run("cancel", "-s", "s", "held").fails(cli.ExitFailure, "already ended (cancelled)")
	b.run("cancel", "-s", "s", "ghost").fails(exitNotFound, "no published task")
	b.run("get", "-s", "s", "--kind", "result", "done").prints("It is done")
	b.eventuallyPrints(`"id":"after","state":"skipped"`, "failed", "-s", "s", "--json").prints(`"id":"held","state":"cancelled"`, `"error":"Withdrawn"`)
}

func TestACancellationNeverReplacesASuccess(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.run("task", "-s", "s", "--id", "a", "A").prints()
	held := b.claim("a")
	// The agent finishes between the command's look at the task and its result.
	url := b.delayFirst("PUB task.result.s", func() { b.finish(held, event.Result{Output: "Done in time"}) })
	b.run("cancel", "--nats", url, "-s", "s", "a").fails(cli.ExitFailure, "already ended (succeeded)")
	b.run("get", "-s", "s", "--kind", "result", "a").prints("Done in time")
	if exported := b.run("export", "-s", "s").prints("Done in time"); strings.Contains(exported, statusCancelled) {
		t.Errorf("the export has the late result:\n%s", exported)
	}
}

func TestFailedTasksAreListedAndRunAgain(t *testing.T) {
	t.Parallel()
	b := newBedWith(t, pipeline.Config{RetryDelay: time.Millisecond})
	b.run("failed", "-s", "s").prints("No task of session s has failed")
	b.run("retry", "-s", "s", "--all").prints("no task to run again")
	const secret = "ghp_" + "r7Kq2mXv9LpT4wZs8NbC1dYh6GfJ3aUe5RoW"
	b.waits("ship", "test")
	b.waits("test", "build")
	_, err := b.js.PublishMsg(t.Context(), &nats.Msg{
		Subject: "task.created.s", Header: nats.Header{"Tenant": {"acme"}, jetstream.MsgIDHeader: {"one"}},
		Data: []byte(`{"id": "build", "subject": "Build with ` + secret + `", "remember": false, "max_attempts": 2, "ticket": 12345678901234567890}`),
	})
	must(t, err)
	b.fail(b.claim("build"), "first")
	b.fail(b.claim("build"), "refused "+secret)
	b.publish("task.result.s", `{"task_id": "old", "status": "failure", "subject": "From the history"}`)

	listed := b.eventuallyPrints("3 tasks.", "failed", "-s", "s").prints("--all those that were not cancelled", "build  failed   2", "refused [REDACTED", "ship   skipped")
	if strings.Contains(listed, secret) {
		t.Errorf("the list has the secret:\n%s", listed)
	}
	b.run("list", "-s", "s", "--kinds", "result").prints("(failed) From the history")

	b.run("retry", "-s", "s").fails(cli.ExitUsage, "--all")
	b.run("retry", "-s", "s", "build", "old").fails(exitNotFound, `no published task "old"`, "nothing was sent")
	b.run("retry", "-s", "s", "ship").fails(cli.ExitFailure, "would be skipped again, as it waits for test")
	b.run("retry", "-s", "s", "--all", "--dry-run").prints("Would run build again, as attempt 3 (was failed).\nWould run test again, as attempt 1 (was skipped).\nWould run ship")
	b.hasPublished(4)

	b.run("retry", "-s", "s", "build").prints("Will run build", "Will run ship")
	b.run("retry", "-s", "s", "build").fails(cli.ExitFailure, "has not failed")
	build := b.claim("build")
	if task := build.Task; task.Subject != "Build with "+secret || task.Attempt != 3 || *task.Remember || string(task.Extra["ticket"]) != "12345678901234567890" {
		t.Errorf("it runs again as %+v", task.Task)
	}
	again, err := b.stream().GetMsg(t.Context(), build.Task.Brief.Seq)
	must(t, err)
	if again.Header.Get("Tenant") != "acme" || again.Header.Get(subject.RunHeader) != "" {
		t.Errorf("its headers are %v", again.Header)
	}
	b.claimsNothing()
	b.finish(build, event.Result{})
	b.finish(b.claim("test"), event.Result{})
	b.finish(b.claim("ship"), event.Result{})
	b.run("failed", "-s", "s").prints("No task")
}

// No queue exists at first, so the blocked tasks have no result when they are reopened.
func TestADependentRunsAgainOnceAllThatBlockedItDo(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.run("task", "-s", "s", "--id", "a", "A").prints()
	b.run("task", "-s", "s", "--id", "b", "B").prints()
	b.waits("both", "a,b")
	b.waits("last", "both")
	b.run("result", "-s", "s", "a", "--error", "no").prints()
	b.run("cancel", "-s", "s", "b").prints()

	if all := b.run("retry", "-s", "s", "--all", "--json").prints(); all != `{"id":"a","attempt":2,"was":"failed"}`+"\n" {
		t.Errorf("it reopens %s", all)
	}
	b.run("retry", "-s", "s", "b").prints("b again, as attempt 2 (was cancelled)", "both again, as attempt 1 (was skipped)")
	for _, id := range []string{"a", "b", "both", "last"} {
		b.finish(b.claim(id), event.Result{})
	}
	b.claimsNothing()
}

func TestStatusAndWatchShowQueuesAndClaims(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	for _, id := range []string{"done", "paused", "held", "next"} {
		b.run("task", "-s", "s", "--id", id, "--queue", "coder", "Do "+id).prints()
	}
	b.fail(b.claim("done", "coder"), "no disk")
	must(t, b.claim("paused", "coder").Release(t.Context(), time.Hour))
	b.claim("held", "coder")

	status := strings.Join(strings.Fields(b.run("status").prints()), " ")
	for _, want := range []string{"QUEUE READY OLDEST DELAYED WAITING RUNNING", "coder 1 ", "s 1 0 1 3 claimed, 1 failed, 1 released", "s held coder agent-1"} {
		if !strings.Contains(status, want) {
			t.Errorf("no %q in %s", want, status)
		}
	}
	b.run("status", "-s", "other", "--json").prints(`"running":[]`, `"name":"coder"`)
	b.run("watch", "--types", "claim,result", "--from", "1", "--count", "5").
		prints("s done: claimed by agent-1", "s done: failed: no disk", "paused: released by agent-1 for 1h0m0s", "held: claimed")
	b.run("task", "-s", "s", "--queue", "a.b", "X").fails(cli.ExitUsage, "queue")
	b.run("task", "-s", "s", "--max-attempts", "many", "X").fails(cli.ExitUsage, "max_attempts")
	b.runGraph(b.file("graph.yaml", "- {id: x, subject: X, queue: two words}")).end().fails(exitInvalid, "line 1", "queue")
}

func TestAValueSurvivesAMoveAndNoImportedTaskRuns(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	const value = `{"id":12345678901234567890,"next":"<a&b>"}`
	b.run("task", "-s", "s", "--id", "page", "Fetch a page").prints()
	b.run("task", "-s", "s", "--id", "open", "--queue", "later", "Not done yet").prints()
	b.run("result", "-s", "s", "page", "--value", "b64a").fails(exitInvalid, "--value is not one JSON value")
	b.run("result", "-s", "s", "page", "--value", "1", "--value-file", "-").fails(cli.ExitUsage, "value-file")
	b.pipe("\ufeff\"text\"\r\n", "result", "-s", "s", "other", "--value-file", "-").prints()
	b.run("result", "-s", "s", "page", "Fetched", "--value", value).prints()

	exported := b.run("export", "-s", "s").prints(value)
	b.pipe(exported, "import", "-s", "copy").prints("2 tasks can be found")
	b.run("task", "-s", "copy", "--dry-run", "--json", "--depends-on", "page,other", "Go on").prints(`"inputs":{"other":"text","page":` + value)
	b.run("forget", "-s", "s", "--all").prints()
	if claim := b.tryClaim(0, []string{"default", "later"}); claim != nil {
		t.Errorf("%s of %s runs", claim.Task.ID, claim.Task.SessionID)
	}
	b.run("run", "-s", "copy", b.file("same.yaml", "- {id: page, subject: Fetch a page}")).prints("1 of 1")
	b.run("run", "-s", "copy", b.file("other.yaml", "- {id: page, subject: Fetch two}")).fails(exitInvalid, "another form")

	b.pipe(exported, "import", "-s", "again", "--tasks").prints()
	b.finish(b.claim("page"), event.Result{})
	b.claim("open", "later")
}
