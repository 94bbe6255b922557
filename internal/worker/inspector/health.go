package inspector

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	degradedLink   = "/?only=degraded#tasks"
	rejectionsLink = "/#rejections"
	workersLink    = "/#workers"
	queuesLink     = "/#queues"

	// These are far beyond what a healthy worker shows, so that a warning means something.
	longBacklog = 1000
	slowLatency = 5 * time.Second
	longSilence = time.Minute

	maxShards = 128
)

// warning is something that is wrong with the namespace, and a link to its cause.
type warning struct{ Tone, Text, Link, LinkText string }

func warningsOf(page overviewPage) (warnings []warning) {
	recent := page.Figures
	add := func(tone, link, linkText, format string, args ...any) {
		warnings = append(warnings, warning{tone, fmt.Sprintf(format, args...), link, linkText})
	}
	if page.StatusFault != "" {
		add("bad", workersLink, "See the workers", "The workers' status is not known. %s", page.StatusFault)
	}
	if shards := page.MissingShards; len(shards) > 0 {
		add("bad", workersLink, "See the workers", "No worker answers for shard %s, so its sessions get no briefs.", shorten(lineRunes, strings.Join(shards, ", ")))
	}
	if slices.ContainsFunc(page.Status.Workers, func(w event.WorkerStatus) bool { return !w.Ready }) {
		add("warn", workersLink, "See the workers", "A worker is not ready to serve tasks.")
	}
	switch behind := counted(int(page.Status.Backlog), "input"); {
	case page.Status.Backlog > 0 && recent.silence >= longSilence:
		add("bad", workersLink, "See the workers", "The workers are %s behind, and have answered nothing for over a minute.", behind)
	case page.Status.Backlog >= longBacklog:
		add("warn", workersLink, "See the workers", "The workers are %s behind.", behind)
	}
	var unclaimed []string
	for _, q := range page.Status.Queues {
		if q.Ready > 0 && q.Running == 0 && time.Since(q.Oldest) >= longSilence {
			unclaimed = append(unclaimed, q.Name)
		}
	}
	if len(unclaimed) > 0 {
		add("bad", queuesLink, "See the queues", "No agent is at work on the queue %s, where a task has been ready for over a minute.", lists.Some(unclaimed))
	}
	if page.FiguresFault != "" {
		add("warn", "/", "Try again", "The latest briefs could not be counted: %s.", page.FiguresFault)
	}
	if recent.Degraded > 0 {
		add("warn", degradedLink, "See the degraded briefs", "%s of %s %s came out degraded.", formatNumber(recent.Degraded), counted(recent.Briefs, "brief"), recent.Period)
	}
	if recent.Usual >= slowLatency {
		add("warn", address("/brief", "seq", recent.Slowest.Seq), "See the slowest", "One brief in twenty took %s or more.", formatDuration(recent.Usual))
	}
	if recent.Rejected > 0 {
		add("warn", rejectionsLink, "See why", "The workers rejected %s %s.", counted(recent.Rejected, "input"), recent.Period)
	}
	return warnings
}

// missingShards lists the shards that have no worker. While the number of shards is being changed, one complete layout
// serves every session.
func missingShards(workers []event.WorkerStatus) (missing []string) {
	running, layouts := map[string]bool{}, map[int]bool{}
	for _, worker := range workers {
		if _, of := shardOf(worker); of > 0 && of <= maxShards {
			running[worker.Shard], layouts[of] = true, true
		}
	}
	for _, of := range slices.Sorted(maps.Keys(layouts)) {
		before := len(missing)
		for index := 1; index <= of; index++ {
			if shard := fmt.Sprintf("%d/%d", index, of); !running[shard] {
				missing = append(missing, shard)
			}
		}
		if len(missing) == before {
			return nil
		}
	}
	return missing
}

// shardOf returns 0 of 0 for a shard that cannot be read.
func shardOf(worker event.WorkerStatus) (index, of int) {
	_, _ = fmt.Sscanf(worker.Shard, "%d/%d", &index, &of)
	return index, of
}
