//go:build unix

package pipeline_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// BenchmarkWaitingMemory reports the live heap that 100,000 waiting tasks add.
func BenchmarkWaitingMemory(b *testing.B) {
	const tasks = 100_000
	for _, sessions := range []int{1, 1000} {
		b.Run(fmt.Sprint(sessions, " sessions"), func(b *testing.B) {
			for b.Loop() {
				bed := testbed.Start(b, pipeline.Config{})
				js, before := must(jetstream.New(bed.Conn, jetstream.WithPublishAsyncMaxPending(tasks))), liveHeapMiB()
				for n := range tasks {
					task := waitingTask(fmt.Sprint("step-", n), fmt.Sprint("step-", n-1), fmt.Sprint("step-", n-2))
					task["remember"] = false
					if must(js.PublishAsync(fmt.Sprint("task.created.s", n*sessions/tasks), bodyOf(task))); n%500 == 0 {
						<-js.PublishAsyncComplete()
					}
				}
				// A task whose limit has passed is answered once its session's graph is level with the log.
				probe := waitingTask("probe", "never")
				probe["wait_for_dependencies"], probe["remember"] = "1ns", false
				for n := range sessions {
					must(js.Publish(b.Context(), fmt.Sprint("task.created.s", n), bodyOf(probe)))
				}
				for status := (event.Status{}); status.Waiting != tasks || status.Backlog > 0; {
					check(json.Unmarshal(must(bed.Conn.Request("brief.status", nil, testbed.Patience)).Data, &status))
				}
				b.ReportMetric(liveHeapMiB()-before, "MiB")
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
