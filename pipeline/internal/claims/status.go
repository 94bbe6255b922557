package claims

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxListed bounds the running tasks in a status.
const maxListed = 200

// Outcomes lists what is counted for each queue. The worker that stores an event counts it, so workers' counts add up.
var Outcomes = []string{"claimed", event.StateSucceeded, "retried", event.StateFailed, event.StateSkipped, event.Released, event.Expired, event.CodeCancelled}

func (b *Board) count(queue, outcome string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if q := b.queues[queue]; q != nil {
		q.outcomes[outcome]++
	}
}

func (b *Board) markOurs(claim uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.leased[claim]; e != nil {
		e.isOurs = true
	}
}

// countCancelled must come before the board takes the change. No worker stores a cancellation, and each of the shard sees it,
// so it is counted by the one that stored the claim.
func (b *Board) countCancelled(id string, state *session.State, changed []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, task := range changed {
		if e := b.entries[taskKey{id, task}]; e != nil && e.isOurs {
			if claim, _ := state.Claim(e.claim.Seq); claim.End == session.Withdrawn {
				e.queue.outcomes[event.CodeCancelled]++
			}
		}
	}
}

// Report is the queues of one shard, or of all.
type Report struct {
	Queues  []event.QueueStatus `json:"queues,omitempty"`
	Running []event.RunningTask `json:"running,omitempty"`
}

// Report describes the queues as they are in this worker's shard.
func (b *Board) Report() (report Report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range b.queues {
		status := event.QueueStatus{
			Name: q.name, Ready: q.counts[ready], Delayed: q.counts[delayed] + q.counts[mustRetry], Waiting: q.counts[waiting],
			Running: q.counts[running], Outcomes: maps.Clone(q.outcomes),
		}
		q.oldest.Scan(func(e *entry) bool {
			status.Oldest = earlier(status.Oldest, e.at.UTC())
			return true
		})
		report.Queues = append(report.Queues, status)
	}
	for _, e := range b.leased {
		report.Running = append(report.Running, event.RunningTask{
			SessionID: e.session, ID: e.id, Queue: e.queue.name, Agent: e.claim.Agent, Since: e.claim.Since.UTC(),
		})
	}
	report.tidy()
	return report
}

// Add takes in another worker's report. The workers of a shard have the same tasks, so only the first one's count.
func (r *Report) Add(other Report, isFirstOfShard bool) {
	for _, theirs := range other.Queues {
		at, found := slices.BinarySearchFunc(r.Queues, theirs, byName)
		if !found {
			r.Queues = slices.Insert(r.Queues, at, event.QueueStatus{Name: theirs.Name, Outcomes: map[string]uint64{}})
		}
		sum := &r.Queues[at]
		for outcome, count := range theirs.Outcomes {
			sum.Outcomes[outcome] += count
		}
		if isFirstOfShard {
			sum.Ready += theirs.Ready
			sum.Delayed += theirs.Delayed
			sum.Waiting += theirs.Waiting
			sum.Running += theirs.Running
			sum.Oldest = earlier(sum.Oldest, theirs.Oldest)
		}
	}
	if isFirstOfShard {
		r.Running = append(r.Running, other.Running...)
		r.tidy()
	}
}

func (r *Report) tidy() {
	slices.SortFunc(r.Queues, byName)
	slices.SortFunc(r.Running, func(a, b event.RunningTask) int { return a.Since.Compare(b.Since) })
	r.Running = r.Running[:min(len(r.Running), maxListed)]
}

func byName(a, b event.QueueStatus) int { return strings.Compare(a.Name, b.Name) }

// earlier passes over a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
