package enrich

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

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
	// maxNamedMissing bounds the dependencies that a prompt names.
	maxNamedMissing = 20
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

// beforeRaising returns the score that a result further up the graph needs of its own, to reach some score.
func beforeRaising(score float64) float64 { return max(0, (score-upstreamChance)/(1-upstreamChance)) }

func logOdds(score float64) float64 {
	const margin = 1e-12 // JSON has no infinity
	return math.Log(max(score, margin) / max(1-score, margin))
}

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
		if ranked[i].Score, raised = score, raised+1; match.Signals != nil {
			ranked[i].Signals = func() []event.Signal {
				return append(match.Signals(), event.Signal{Name: "upstream", Value: 1, Effect: logOdds(score) - logOdds(match.Score)})
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b search.Match) int { return cmp.Compare(b.Score, a.Score) })
}

// missingNote tells the model which results it must do without, so that it does not assume that the work was done.
func (d *draft) missingNote() string {
	if len(d.missing) == 0 || d.degraded && len(d.finished) == 0 { // they may only have gone unread
		return ""
	}
	var names []string
	for _, id := range d.missing[:min(len(d.missing), maxNamedMissing)] {
		names = append(names, fmt.Sprintf("%q", name(id)))
	}
	list := strings.Join(names, ", ")
	if more := len(d.missing) - len(names); more > 0 {
		list += " " + fmt.Sprintf(d.words.MoreF, more)
	}
	return fmt.Sprintf(d.words.MissingF, list)
}
