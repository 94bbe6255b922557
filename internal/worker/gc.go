package worker

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets the heap grow by a fixed amount between collections, or by a quarter once that is more.
// Go's default of doubling collects far too often while the heap is small, and wastes memory once indexes fill it.
func paceCollector(ctx context.Context) {
	const headroomBytes, leastPercent, mostPercent = 48 << 20, 25, 800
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
