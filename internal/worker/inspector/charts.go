package inspector

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A chart's drawing is chartBars wide and chartHeight high.
const (
	chartBars   = 60
	barTime     = tallyWindow / chartBars
	chartHeight = 40.0
	lowestBar   = 1.5
)

type chart struct {
	Name, Value, Caption string
	// Link leads to what is behind the figure.
	Link, LinkText string
	// Tone colours the bars if any at all is bad news.
	Tone string
	Bars []bar
}

type bar struct {
	X         int
	Y, Height float64
	Label     string
}

// figures sums up some answers.
type figures struct {
	briefs, degraded, rejected int
	// usual is the 95th percentile of the latencies, and so that of one of the briefs.
	usual   time.Duration
	slowest answer
}

func figuresOf(answers []answer) (f figures) {
	var timed []answer
	for _, a := range answers {
		switch {
		case a.rejected:
			f.rejected++
			continue
		case a.degraded:
			f.degraded++
		}
		if f.briefs++; a.latency > 0 {
			timed = append(timed, a)
		}
	}
	if len(timed) > 0 {
		slices.SortFunc(timed, func(a, b answer) int { return cmp.Compare(a.latency, b.latency) })
		f.usual, f.slowest = timed[(95*len(timed)-1)/100].latency, timed[len(timed)-1]
	}
	return f
}

// period words the time that a window covers.
func (w window) period() string {
	if w.since.IsZero() {
		return "in 10 min"
	}
	return "in " + formatDuration(w.now.Sub(w.since).Round(time.Second))
}

// chartsOf draws a bar for each ten seconds. Each chart's figure is for the whole window.
func chartsOf(w window, whole figures) []chart {
	var groups [chartBars][]answer
	for _, a := range w.answers {
		age := int(w.now.Truncate(barTime).Sub(a.Time.Truncate(barTime)) / barTime)
		at := chartBars - 1 - min(max(age, 0), chartBars-1)
		groups[at] = append(groups[at], a)
	}
	var steps [chartBars]figures
	for n, group := range groups {
		steps[n] = figuresOf(group)
	}
	counting := func(name, tone, link string, count func(figures) int) chart {
		c := chart{Name: name, Value: formatNumber(count(whole)), Caption: w.period(), Tone: tone}
		c.Bars = barsOf(steps, func(f figures) (float64, string) { return float64(count(f)), formatNumber(count(f)) })
		if link != "" && count(whole) > 0 {
			c.Link, c.LinkText = link, "show them"
		}
		return c
	}
	latency := chart{Name: "Latency", Value: "–", Caption: "95th percentile"}
	if whole.usual > 0 {
		latency.Value, latency.Link, latency.LinkText = formatDuration(whole.usual), address("/brief", "seq", whole.slowest.Seq), "slowest "+formatDuration(whole.slowest.latency)
		latency.Bars = barsOf(steps, func(f figures) (float64, string) { return f.usual.Seconds(), formatDuration(f.usual) })
	}
	return []chart{
		counting("Briefs", "", "", func(f figures) int { return f.briefs }),
		latency,
		counting("Degraded", "warn", degradedLink, func(f figures) int { return f.degraded }),
		counting("Rejections", "bad", rejectionsLink, func(f figures) int { return f.rejected }),
	}
}

func barsOf(steps [chartBars]figures, measure func(figures) (value float64, label string)) (bars []bar) {
	var peak float64
	for n, step := range steps {
		if value, label := measure(step); value > 0 {
			bars, peak = append(bars, bar{X: n, Height: value, Label: label}), max(peak, value)
		}
	}
	for n := range bars {
		bars[n].Height = max(math.Round(bars[n].Height/peak*chartHeight), lowestBar)
		bars[n].Y = chartHeight - bars[n].Height
	}
	return bars
}
