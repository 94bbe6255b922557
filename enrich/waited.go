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
	// upstreamOdds multiplies the odds that a result helps, when the task's dependencies were built on it. It is set
	// and not fitted: at the default min_score, such a result is shown from a score of 0.05.
	upstreamOdds = 8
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

// favourUpstream raises the scores of the results further up the graph, and keeps the matches in order.
func favourUpstream(ranked []search.Match, upstream []string) {
	if len(upstream) == 0 {
		return
	}
	for i, match := range ranked {
		if match.Kind != event.KindResult || !slices.Contains(upstream, match.ID) {
			continue
		}
		ranked[i].Score = withOdds(match.Score, upstreamOdds)
		if match.Signals != nil {
			ranked[i].Signals = func() []event.Signal {
				return append(match.Signals(), event.Signal{Name: "upstream", Value: 1, Effect: math.Log(upstreamOdds)})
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
