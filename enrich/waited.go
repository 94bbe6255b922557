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
	// A result that the task's dependencies were built on has its odds multiplied by upstreamOdds, so that one telling word
	// in common can show it. It rises to upstreamScore at most, and only the best maxUpstream do, so that they push out no
	// sure hit. These are set, not fitted.
	upstreamOdds  = 100
	upstreamScore = 0.5
	maxUpstream   = 2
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

// withOdds returns a score with its odds multiplied.
func withOdds(score, factor float64) float64 { return score * factor / (score*factor + 1 - score) }

func logOdds(score float64) float64 { return math.Log(score / (1 - score)) }

// favourUpstream raises the scores of the results further up the graph, and keeps the matches in order.
func favourUpstream(ranked []search.Match, upstream []string) {
	if len(upstream) == 0 {
		return
	}
	raised := 0
	for i, match := range ranked {
		if raised == maxUpstream || match.Score <= 0 || match.Score >= upstreamScore || match.Kind != event.KindResult || !slices.Contains(upstream, match.ID) {
			continue
		}
		score := min(withOdds(match.Score, upstreamOdds), upstreamScore)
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
