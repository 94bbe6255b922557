package publisher

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
)

const releaseGraph = `
- {id: ship, subject: Ship it, depends_on: [test]}
- {id: test, subject: Test it, depends_on: [build, plan]}
- {id: build, subject: Build it}
`

// runGraph starts the command, and returns once the session has that many publications of tasks.
func (b *bed) runGraph(published int, args ...string) (end func() outcome) {
	ended := make(chan outcome, 1)
	go func() { ended <- b.run(append([]string{"run", "-s", "s"}, args...)...) }()
	testbed.Eventually(b.t, func() error {
		stream, err := b.js.Stream(b.t.Context(), "TASKS")
		if err != nil {
			return err
		}
		info, err := stream.Info(b.t.Context(), jetstream.WithSubjectFilter("task.created.s"))
		if err == nil && info.State.Subjects["task.created.s"] != uint64(published) {
			err = fmt.Errorf("the stream has %v", info.State.Subjects)
		}
		return err
	})
	return func() outcome { return <-ended }
}

func TestAGraphRunsResumesAndRetries(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	graph := b.file("release.yaml", releaseGraph)
	b.run("run", "-s", "s", graph).fails(exitInvalid, `line 3: "test" depends on "plan"`, "nothing was sent")
	b.run("result", "-s", "s", "plan", "Planned").prints("event 1.")

	end := b.runGraph(3, graph)
	b.run("status", "--json").prints(`"id":"test","subject":"Test it","state":"waiting"`, `"waits_for":["build"]`)
	b.run("result", "-s", "s", "build", "--error", "flaky", "--final=false").prints()
	b.run("result", "-s", "s", "build", "Built").prints()
	b.run("result", "-s", "s", "test", "--error", "2 tests failed").prints()
	b.run("result", "-s", "s", "ship", "--status", "skipped").prints()
	first := end()
	first.check(cli.ExitFailure, first.stdout, []string{"retrying  build: flaky", "[2/3] failed    test: 2 tests failed", "1 of 3 tasks succeeded"})
	b.runGraph(3, graph)().fails(cli.ExitFailure, "failed: test; skipped: ship; add --retry")

	end = b.runGraph(5, graph, "--retry")
	b.run("status").prints("WAITS FOR")
	b.run("result", "-s", "s", "test", "Passed").prints()
	b.run("result", "-s", "s", "ship", "Shipped").prints()
	end().prints("succeeded test (attempt 2)", "3 of 3 tasks succeeded")
	b.runGraph(5, graph, "--retry", "--json")().prints(`"succeeded":["build","test","ship"]`)
}

func TestAForgottenGraphEndsItsRun(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	end := b.runGraph(1, b.file("one.json", `[{"id": "a", "subject": "A"}]`))
	b.publish("task.forget.s", `{"all": true}`)
	end().fails(cli.ExitFailure, `"a" was forgotten`)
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
