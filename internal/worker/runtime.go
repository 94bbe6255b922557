package worker

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// addSpareThreads lets the system, not Go, choose between a task and a bulk load. With every thread busy, Go lets
// each run for 10 ms, and a task changes goroutine a dozen times; the system runs a thread that wakes at once.
// Under a CPU quota, more threads would only be throttled.
func addSpareThreads() {
	const spare = 4
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == runtime.NumCPU() {
		runtime.GOMAXPROCS(runtime.NumCPU() + spare)
	}
}

// paceCollector lets the heap grow by a fixed amount between collections, or by a quarter once that is more.
// Go's default of doubling collects far too often while the heap is small, and wastes memory once indexes fill it.
func paceCollector(ctx context.Context) {
	const headroomBytes, leastPercent, mostPercent = 96 << 20, 25, 800
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for current := 100; ; {
		metrics.Read(live)
		percent := min(max(int(100*headroomBytes/max(live[0].Value.Uint64(), 1)), leastPercent), mostPercent)
		if percent != current { // setting it stops the world
			current = percent
			debug.SetGCPercent(percent)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
