package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const metricPrefix = "taskbrief_"

// metrics has no session label anywhere: sessions are unbounded, and their names are users' data.
type metrics struct {
	inputs, rejected, queries, released           *prometheus.CounterVec
	ready, degraded, forgotten, retries, replayed prometheus.Counter
	latency, hits, tokens                         prometheus.Histogram
}

func newMetrics(w *Worker, registry prometheus.Registerer) (*metrics, error) {
	var all []prometheus.Collector
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, labels)
		all = append(all, vector)
		return vector
	}
	counter := func(name, help string) prometheus.Counter { return counters(name, help).WithLabelValues() }
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		histogram := prometheus.NewHistogram(prometheus.HistogramOpts{Name: metricPrefix + name, Help: help, Buckets: buckets})
		all = append(all, histogram)
		return histogram
	}
	gauge := func(name, help string, read func() float64) {
		all = append(all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}, read))
	}
	m := &metrics{
		inputs:    counters("inputs_total", "Input events taken, redeliveries included.", "kind"),
		rejected:  counters("rejected_total", "Inputs rejected.", "code"),
		queries:   counters("queries_total", "Queries answered.", "query", "status"),
		released:  counters("released_total", "Tasks that asked to wait and were published with a brief, by how the wait ended.", "cause"),
		ready:     counter("ready_total", "Tasks published with a brief."),
		degraded:  counter("degraded_total", "Tasks published with a degraded brief."),
		forgotten: counter("forgotten_total", "Forgets completed."),
		retries:   counter("retries_total", "Inputs handed back to the stream to be tried again."),
		replayed:  counter("replayed_events_total", "Events read again to bring an index up to date."),
		latency:   histogram("task_latency_seconds", "Time from a task being stored, or from the end of its wait, to its brief being stored.", prometheus.ExponentialBuckets(0.0005, 2, 18)),
		hits:      histogram("brief_hits", "Hits in a brief.", []float64{0, 1, 2, 3, 5, 8, 13, 30}),
		tokens:    histogram("brief_tokens", "Estimated tokens that a brief adds.", []float64{0, 125, 250, 500, 1000, 2000, 4000, 8000, 16000}),
	}
	m.startAtZero()
	gauge("waiting", "Tasks of this worker's shard that wait for their dependencies.", w.waitingGauge)
	gauge("serving", "1 while tasks are being served.", w.servingGauge)
	gauge("open_indexes", "Session indexes in memory.", func() float64 { return float64(w.status().OpenIndexes) })
	gauge("backlog", "Stored inputs that this worker's shard has not finished; NaN if the server does not say.", w.backlogGauge)

	all = append(all, queueCollector{w})

	registry = cmp.Or(registry, prometheus.Registerer(prometheus.NewRegistry()))
	for _, collector := range all {
		if err := registry.Register(collector); err != nil {
			return nil, fmt.Errorf("register metrics: %w", err)
		}
	}
	return m, nil
}

func (m *metrics) observeBrief(brief event.Brief, latency time.Duration) {
	m.ready.Inc()
	if brief.Degraded {
		m.degraded.Inc()
	}
	m.latency.Observe(max(latency, 0).Seconds())
	m.hits.Observe(float64(len(brief.Hits)))
	m.tokens.Observe(float64(brief.Tokens))
}

func (w *Worker) servingGauge() float64 {
	if w.Ready() != nil {
		return 0
	}
	return 1
}

func (w *Worker) waitingGauge() float64 {
	if current := w.current.Load(); current != nil {
		return float64(current.waiting.Owned())
	}
	return math.NaN()
}

func (w *Worker) backlogGauge() float64 {
	current := w.current.Load()
	if current == nil {
		return math.NaN()
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	backlog, err := answer.Backlog(ctx, current.journal, w.shard)
	if err != nil {
		return math.NaN()
	}
	return float64(backlog)
}
