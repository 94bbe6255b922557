package inspector

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// The charts cover ten minutes.
const (
	sampleEvery = 10 * time.Second
	keptSamples = 60
)

// sample is the worker's metrics at one moment. All but the backlog count from its start.
type sample struct {
	// backlog is NaN if the server did not say.
	backlog, rejected float64
	briefs            float64
	latencies         []bucket
}

// bucket counts the briefs that took at most so long.
type bucket struct{ seconds, briefs float64 }

// history is a ring of samples, oldest first.
type history struct {
	metrics prometheus.Gatherer

	mu      sync.Mutex
	samples []sample
}

func (h *history) record(ctx context.Context) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			h.add(h.take())
		case <-ctx.Done():
			return
		}
	}
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.samples) == keptSamples {
		h.samples = slices.Delete(h.samples, 0, 1)
	}
	h.samples = append(h.samples, s)
}

// untilNow returns the samples and a fresh one, so that a chart's last bar is the interval in progress.
func (h *history) untilNow() []sample {
	h.mu.Lock()
	samples := slices.Clone(h.samples)
	h.mu.Unlock()
	return append(samples, h.take())
}

func (h *history) take() sample {
	s := sample{backlog: math.NaN()}
	families, _ := h.metrics.Gather() // with an error it still returns what it could gather
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			switch family.GetName() {
			case "taskbrief_backlog":
				s.backlog = metric.GetGauge().GetValue()
			case "taskbrief_rejected_total":
				s.rejected += metric.GetCounter().GetValue()
			case "taskbrief_task_latency_seconds":
				s.briefs = float64(metric.GetHistogram().GetSampleCount())
				for _, b := range metric.GetHistogram().GetBucket() {
					s.latencies = append(s.latencies, bucket{b.GetUpperBound(), float64(b.GetCumulativeCount())})
				}
			}
		}
	}
	return s
}

// latencyBetween estimates a quantile of the briefs between two samples, in seconds, or NaN if there were none.
// Like Prometheus, it takes a bucket's briefs as evenly spread, and those past the last bucket as at its bound.
func latencyBetween(from, to sample, quantile float64) float64 {
	rank := quantile * (to.briefs - from.briefs)
	if rank <= 0 || len(from.latencies) != len(to.latencies) {
		return math.NaN()
	}
	var below bucket
	for n, b := range to.latencies {
		if b.briefs -= from.latencies[n].briefs; b.briefs >= rank {
			return below.seconds + (b.seconds-below.seconds)*(rank-below.briefs)/(b.briefs-below.briefs)
		}
		below = b
	}
	return below.seconds
}
