//go:build unix

package pipeline_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// BenchmarkWaitingMemory reports the live heap that 100,000 waiting tasks add, and how long a new worker takes to find them.
func BenchmarkWaitingMemory(b *testing.B) {
	const tasks = 100_000
	for _, sessions := range []int{1, 1000} {
		b.Run(fmt.Sprint(sessions, " sessions"), func(b *testing.B) {
			for b.Loop() {
				bed := testbed.Start(b, pipeline.Config{})
				js, before := must(jetstream.New(bed.Conn, jetstream.WithPublishAsyncMaxPending(tasks))), liveHeapMiB()
				for n := range tasks {
					task := waitingTask(fmt.Sprint("step-", n), fmt.Sprint("step-", n-sessions), fmt.Sprint("step-", n-2*sessions))
					task["remember"] = false
					if must(js.PublishAsync(fmt.Sprint("task.created.s", n%sessions), bodyOf(task))); n%500 == 0 {
						<-js.PublishAsyncComplete()
					}
				}
				settle := func() {
					for status := (event.Status{}); status.Waiting != tasks || status.Backlog > 0; {
						check(json.Unmarshal(must(bed.Conn.Request("brief.status", nil, testbed.Patience)).Data, &status))
					}
					for n := range sessions { // a forget is answered once its session's graph is level with the log
						must(js.Publish(context.Background(), fmt.Sprint("task.forget.s", n), []byte(`{"id":"nothing"}`)))
					}
					for status := (event.Status{Backlog: 1}); status.Backlog > 0; {
						check(json.Unmarshal(must(bed.Conn.Request("brief.status", nil, testbed.Patience)).Data, &status))
					}
				}
				settle()
				b.ReportMetric(liveHeapMiB()-before, "MiB")
				check(bed.Worker.Stop())
				started := time.Now()
				testbed.StartWorker(b, bed.Conn, pipeline.Config{})
				settle()
				b.ReportMetric(time.Since(started).Seconds(), "s/restart")
			}
		})
	}
}

func liveHeapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
