//go:build unix

package pipeline_test

import (
	"encoding/json"
	"testing"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func envelope(id string, data object) object {
	return object{"specversion": "1.0", "id": id, "source": "/tracker", "type": "example.ticket", "subject": "SHOP-42", "data": data}
}

func TestEveryInputMayComeInAnEnvelope(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{})
	w.publish("task.knowledge.s", envelope("e-1", webhooks))
	var ready map[string]json.RawMessage
	seq := w.publish("task.created", envelope("e-2", object{"id": "t", "session_id": "s", "subject": "Verify webhook signatures", "own": 1}))
	w.answer("ready", seq, &ready)
	same(t, "the hits", ids(w.ready(seq).Hits), []string{"webhooks"})
	delete(ready, "brief")
	same(t, "the task", string(bodyOf(ready)), `{"id":"t","own":1,"session_id":"s","subject":"Verify webhook signatures"}`)

	w.publish("task.result.s", envelope("t", object{"task_id": "t", "error": "aborted"}))
	w.awaitStates("s", "t failed")
	var rejected event.Rejected
	w.answer("rejected", w.publish("task.result.s", envelope("t", object{"exit": 0})), &rejected)
	same(t, "the rejection", rejected.Code, "invalid_field")

	check(bed.Worker.Stop())
	testbed.StartWorker(t, w.conn, pipeline.Config{})
	w.awaitStates("s", "t failed")
	report := w.forget("s", envelope("e-3", object{"id": "webhooks", "erase": true}))
	same(t, "the report", []any{report.ID, report.Briefed, report.Erased}, []any{"webhooks", []string{"t"}, 2})
	same(t, "what is left", []uint64{w.count("task.knowledge.s"), w.count("task.ready.s")}, []uint64{0, 0})
}
