package inspector

import (
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

// A chart's drawing is keptSamples wide and chartHeight high.
const (
	chartHeight = 40.0
	lowestBar   = 1.5
)

type chart struct {
	Name, Value, Caption, Peak string
	// Alarming says that any bar at all is bad news.
	Alarming bool
	Bars     []bar
}

type bar struct {
	X         int
	Y, Height float64
	Label     string
}

// chartsOf draws a bar for each interval between samples. Each chart's figure is for all of them together.
func chartsOf(samples []sample) []chart {
	charts := []chart{
		chartOf("Briefs", "in 10 min", samples, formatCount, func(from, to sample) float64 { return to.briefs - from.briefs }),
		chartOf("Latency", "95th percentile", samples, formatSeconds, func(from, to sample) float64 { return latencyBetween(from, to, 0.95) }),
		chartOf("Backlog", "waiting now", samples, formatCount, func(_, to sample) float64 { return to.backlog }),
		chartOf("Rejections", "in 10 min", samples, formatCount, func(from, to sample) float64 { return to.rejected - from.rejected }),
	}
	charts[len(charts)-1].Alarming = true
	return charts
}

func chartOf(name, caption string, samples []sample, format func(float64) string, measure func(from, to sample) float64) chart {
	c := chart{Name: name, Caption: caption, Value: "–"}
	if whole := measure(samples[0], samples[len(samples)-1]); !math.IsNaN(whole) {
		c.Value = format(whole)
	}
	values, peak := make([]float64, len(samples)-1), 0.0
	for n := range values {
		if values[n] = measure(samples[n], samples[n+1]); values[n] > peak {
			peak, c.Peak = values[n], format(values[n])
		}
	}
	for n, value := range values {
		if value > 0 {
			height := max(math.Round(value/peak*chartHeight), lowestBar)
			c.Bars = append(c.Bars, bar{X: keptSamples - len(values) + n, Y: chartHeight - height, Height: height, Label: format(value)})
		}
	}
	return c
}

func formatCount(count float64) string { return humanize.Comma(int64(count)) }

func formatSeconds(seconds float64) string {
	return formatDuration(time.Duration(seconds * float64(time.Second)))
}
