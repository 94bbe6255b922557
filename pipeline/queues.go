package pipeline

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskbrief/taskbrief/pipeline/internal/claims"
)

var (
	queueTasks = prometheus.NewDesc(metricPrefix+"queue_tasks",
		"Tasks that a queue owes in this worker's shard.", []string{"queue", "shard", "state"}, nil)
	queueOldest = prometheus.NewDesc(metricPrefix+"queue_oldest_seconds",
		"How long the oldest ready task of a queue has gone unclaimed in this worker's shard.", []string{"queue", "shard"}, nil)
	queueOutcomes = prometheus.NewDesc(metricPrefix+"queue_outcomes_total",
		"Claims that this worker stored, and how claims and tasks ended.", []string{"queue", "outcome"}, nil)
)

// SessionOfClaim returns the session that a claim's token is for, so that a gateway can tell whose call it passes on.
func SessionOfClaim(token string) (string, error) { return claims.SessionOf(token) }

// queueCollector has series for the queues that exist, which are bounded.
type queueCollector struct{ *Worker }

func (queueCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- queueTasks
	descriptions <- queueOldest
	descriptions <- queueOutcomes
}

func (c queueCollector) Collect(series chan<- prometheus.Metric) {
	current := c.current.Load()
	if current == nil {
		return
	}
	shard := c.shard.String()
	for _, q := range current.claims.Board.Report().Queues {
		for state, tasks := range map[string]uint64{"ready": q.Ready, "delayed": q.Delayed, "waiting": q.Waiting, "running": q.Running} {
			series <- prometheus.MustNewConstMetric(queueTasks, prometheus.GaugeValue, float64(tasks), q.Name, shard, state)
		}
		var oldest float64
		if q.Ready > 0 {
			oldest = max(current.journal.Now().Sub(q.Oldest).Seconds(), 0)
		}
		series <- prometheus.MustNewConstMetric(queueOldest, prometheus.GaugeValue, oldest, q.Name, shard)
		for _, outcome := range claims.Outcomes {
			series <- prometheus.MustNewConstMetric(queueOutcomes, prometheus.CounterValue, float64(q.Outcomes[outcome]), q.Name, outcome)
		}
	}
}
