package api

import (
	"errors"
	"net/url"
	"testing"

	"github.com/taskbrief/taskbrief/internal/testbed"
)

// awaitBrief gets a task once it has its brief. A request that waits hears a ready event a moment before the stream has it.
func (b *bed) awaitBrief(path string, headers ...string) (got answer) {
	b.t.Helper()
	testbed.Eventually(b.t, func() error {
		got = b.get(path, headers...)
		if !got.body.Get("brief").Exists() {
			return errors.New(got.body.Raw)
		}
		return nil
	})
	return got
}

func TestAWaitingTasksBriefIsFetchedLater(t *testing.T) {
	b := newBed(t, Config{})
	const id = "a/b?c=%"
	path := at + "task?id=" + url.QueryEscape(id)
	b.get(path).is(404, "code", "not_found")
	b.get(at+"task").is(400, "code", "missing_field")

	waiting := `{"id":"` + id + `","subject":"Ship","depends_on":["build"],"wait_for_dependencies":true,"own":1,"brief":{"seq":9}}`
	b.post(at+"tasks", waiting, "Idempotency-Key", "k").is(202)
	b.get(path).is(200, "id", id, "own", "1", "brief", "")
	b.get(at+"task?id=build").is(404, "code", "not_found")

	b.post(at+"results", `{"task_id":"build","value":7}`).is(202)
	b.post(at+"tasks?wait=true", waiting, "Idempotency-Key", "k").is(200)
	b.awaitBrief(path).is(200, "own", "1", "brief.seq", "1", "brief.inputs.build", "7")
	b.get("/v1/sessions/other/task?id="+url.QueryEscape(id)).is(404, "code", "not_found")

	b.post(at+"forget?wait=true", `{"id":"build"}`).is(200, "id", "build", "briefed.0", id)
	b.post(at+"forget?wait=true", `{"id":"`+id+`"}`).is(200)
	b.get(path).is(404, "code", "not_found")
}

func TestAResultForARunThatHasEndedDoesNotCount(t *testing.T) {
	b := newBed(t, Config{})
	const cancellation = `{"task_id":"t","status":"cancelled"}`
	b.post(at+"tasks", task).is(202, "seq", "1")
	b.post(at+"results", `{"task_id":"t"}`).is(202)
	b.post(at+"results?run=1", cancellation).is(202)
	b.post(at+"graph", ``).is(200, "tasks.0.state", "succeeded")

	run := b.post(at+"tasks", task).is(202).body.Get("seq").Raw
	b.post(at+"results?run="+run, cancellation).is(202)
	b.post(at+"graph", ``).is(200, "tasks.0.state", "failed")

	b.post(at+"results?run=first", cancellation).is(400, "code", "invalid_field")
	b.post(at+"tasks?run=1", task).is(400, "code", "invalid_field")
}
