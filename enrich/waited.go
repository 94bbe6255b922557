package enrich

import (
	"cmp"
	"slices"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// upstreamChance is how likely a result is taken to help just because the task's dependencies were built on it, if it
	// matches at all. It is set, not fitted: enough for the default min_score, but not for high_precision. Only the best
	// maxUpstream are raised, so that a long chain does not fill the brief.
	upstreamChance = 0.35
	maxUpstream    = 2
	// upstreamDepth is how much further down the ranking they are looked for.
	upstreamDepth = 100
)

// Waited is what is known of a task that waited for its dependencies.
type Waited struct {
	// Blocked lists the dependencies whose failure ended the wait.
	Blocked []string
	// Warning says why the wait ended early, if it did.
	Warning *event.Warning
	// Upstream lists the tasks that its dependencies depend on, directly or not. Their results are more readily discovered.
	Upstream []string
}

// AfterWait is the option for a task that waited for its dependencies.
func AfterWait(waited Waited) Option {
	return func(d *draft) {
		d.waited = waited
		if waited.Warning != nil {
			d.adopt([]event.Warning{*waited.Warning})
		}
	}
}

// beforeRaising returns the score that a result further up the graph needs of its own, to reach some score.
func beforeRaising(score float64) float64 { return max(0, (score-upstreamChance)/(1-upstreamChance)) }

// favourUpstream raises the scores of the results further up the graph, and keeps the matches in order.
func favourUpstream(ranked []search.Match, upstream []string) {
	if len(upstream) == 0 {
		return
	}
	raised := 0
	for i, match := range ranked {
		if raised == maxUpstream || match.Kind != event.KindResult || !slices.Contains(upstream, match.ID) {
			continue
		}
		score := match.Score + (1-match.Score)*upstreamChance
		ranked[i].Score = score
		if match.Signals != nil {
			ranked[i].Signals = append(match.Signals, event.Signal{Name: "upstream", Value: 1, Effect: search.LogOdds(score) - search.LogOdds(match.Score)})
		}
		raised++
	}
	slices.SortStableFunc(ranked, func(a, b search.Match) int { return cmp.Compare(b.Score, a.Score) })
}
