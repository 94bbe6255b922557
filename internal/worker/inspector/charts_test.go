package inspector

import (
	"math"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestChartsShowWhatHappenedBetweenSamples(t *testing.T) {
	latency := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "taskbrief_task_latency_seconds", Buckets: []float64{0.1, 0.2, 0.4}})
	backlog := prometheus.NewGauge(prometheus.GaugeOpts{Name: "taskbrief_backlog"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(latency, backlog)
	h := history{metrics: registry}

	latency.Observe(9) // this one leaves the ring
	backlog.Set(math.NaN())
	for range 2 * keptSamples {
		h.add(h.take())
	}
	if idle := chartsOf(h.untilNow()); idle[0].Value != "0" || idle[1].Value != "–" || idle[2].Value != "–" || idle[2].Bars != nil {
		t.Errorf("an idle worker has %+v", idle)
	}
	for range 10 {
		latency.Observe(0.05)
		latency.Observe(0.3)
	}
	backlog.Set(1200)
	for n, want := range []string{"20", "380 ms", "1,200"} {
		got := chartsOf(h.untilNow())[n]
		if got.Value != want || len(got.Bars) != 1 || got.Bars[0] != (bar{X: keptSamples - 1, Height: chartHeight, Label: want}) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
