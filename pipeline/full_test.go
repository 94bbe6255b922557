//go:build unix

package pipeline_test

import (
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestErasingFromAFullStreamAnswersTheTasksThatWait(t *testing.T) {
	t.Parallel()
	w, _ := start(t, pipeline.Config{StreamMaxBytes: 50_000}.WithAckWait(moment))
	var seqs []uint64
	for n := range 3 {
		task := object{"id": n, "subject": strings.Repeat("Later ", 50), "depends_on": []string{"first"}, "wait_for_dependencies": true}
		seqs = append(seqs, w.publish("task.created.s", task))
	}
	w.awaitNoBacklog()
	w.fill("s", 500, 1)
	publisher := must(client.New(w.conn, client.Config{RetryFor: testbed.Patience}))
	must(publisher.Publish(t.Context(), "s", event.Forget{All: true, Erase: true}))
	w.awaitStored("task.forgotten.s", 1)
	for _, seq := range seqs {
		same(t, "warnings", codes(w.ready(seq).Warnings), []string{event.WarningWaitCancelled})
	}
	same(t, "the request and its report", w.count("task.*.s"), 2)
}

func TestIdleSessionsArePurgedFromAFullStream(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{StreamMaxBytes: 20_000})
	w.fill("s", 1000, 1)
	check(bed.Worker.Stop())
	testbed.StartWorker(t, bed.Conn, pipeline.Config{SessionTTL: moment, PurgeAfter: moment}.WithAckWait(moment))
	w.awaitStored(">", 0)
}

func TestIdleSessionsMakeRoomForAnUnansweredTask(t *testing.T) {
	t.Parallel()
	w, bed := start(t, pipeline.Config{StreamMaxBytes: 10_000})
	check(bed.Worker.Stop())
	seq := w.publish("task.created.shared-busy", object{"id": "t", "subject": "Its brief does not fit"})
	w.fill("s", 100, 1)
	testbed.StartWorker(t, bed.Conn, pipeline.Config{SessionTTL: moment, PurgeAfter: moment}.WithAckWait(moment))
	w.awaitStored("task.*.s", 0)
	w.ready(seq)
}

// fill publishes notes of each size until the stream refuses one.
func (w *wire) fill(session string, sizes ...int) {
	for _, size := range sizes {
		for err := error(nil); err == nil; {
			_, err = w.js.Publish(w.t.Context(), "task.knowledge."+session, bodyOf(object{"content": strings.Repeat("x", size)}))
		}
	}
}
