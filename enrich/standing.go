package enrich

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/session"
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

// WithStanding tells a brief how its task stands among the session's others.
func WithStanding(standing session.Standing) Option {
	return func(d *draft) {
		d.upstream = standing.Upstream
		d.interrupted = standing.Interrupted
		d.reopened = standing.Reopened
		d.relation = standing.Relation
		dependencies := lists.Some(standing.Dependencies)
		switch standing.Cause {
		case session.Blocked:
			d.blocked = standing.Dependencies
		case session.TimedOut:
			d.warn(event.WarningWaitTimeout, "the time limit passed while the task waited for %s", dependencies)
		case session.Cycle:
			d.warn(event.WarningDependencyCycle, "the task waits for itself, by way of %s: take a dependency out of the cycle", dependencies)
		case session.Cancelled:
			d.warn(event.WarningWaitCancelled, "the task was given a result, or forgotten, while it waited for %s", dependencies)
		default:
		}
	}
}

// relationOf says how the task that a candidate defines, or is the result of, stands to the one being briefed.
func (v *discovery) relationOf(c candidate) session.Relation {
	if v.relation == nil || c.from.scope != "" || c.Kind != event.KindTask && c.Kind != event.KindResult {
		return session.Relation{}
	}
	return v.relation(c.ID)
}

// reopenedNote keeps the model from taking a result that was sent back for the last word.
func (d *draft) reopenedNote() string {
	if len(d.reopened) == 0 {
		return ""
	}
	return fmt.Sprintf(d.words.ReopenedF, d.quotedNames(d.reopened))
}

// interruptedNote warns the model of work that was left half done.
func (d *draft) interruptedNote() string {
	if d.interrupted.Seq == 0 {
		return ""
	}
	return fmt.Sprintf(d.words.InterruptedF, name(d.interrupted.Agent), d.interrupted.Since.UTC().Format("2006-01-02 15:04 UTC"))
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
