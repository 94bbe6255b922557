package waiting

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const maxSubjectBytes = 120

// publication is what a graph does not keep of a task id's newest task.created.
type publication struct {
	seq     uint64
	subject string
}

// Describe reads a session from the stream, and returns its task ids in order, each with its state.
func (r *Room) Describe(ctx context.Context, id string) (event.GraphReply, error) {
	newest, err := r.reachNewest(ctx, id)
	if err != nil {
		return event.GraphReply{}, err
	}
	g, published := newGraph(func(*wait, Cause, journal.Position) {}), map[string]publication{}
	err = r.Sessions.ReplayTasks(ctx, id, newest.Seq, func(record journal.Record) error {
		input := r.parse(record)
		if next, usable := r.reduce(record, input); usable {
			g.apply(next, false)
		}
		if task, isTask := input.(event.Task); isTask {
			published[task.ID] = publication{seq: record.Seq, subject: subjectOf(task)}
		}
		return nil
	})
	if err != nil {
		return event.GraphReply{}, err
	}
	g.expire(r.Journal.Now())
	answers, err := r.answersOf(ctx, id)
	if err != nil {
		return event.GraphReply{}, err
	}

	reply := event.GraphReply{Seq: newest.Seq, Tasks: []event.GraphTask{}}
	named := map[*node]bool{}
	for _, n := range g.nodes {
		for _, dependency := range n.dependsOn {
			named[dependency] = true
		}
	}
	for _, n := range g.nodes {
		switch {
		case n.taskAttempt > 0:
			reply.Tasks = append(reply.Tasks, n.describe(published[n.id], answers))
		case n.resultAttempt > 0 || named[n]: // any other has been forgotten
			reply.Tasks = append(reply.Tasks, n.describe(publication{}, nil))
		}
	}
	slices.SortFunc(reply.Tasks, func(a, b event.GraphTask) int { return strings.Compare(a.ID, b.ID) })
	return reply, nil
}

func subjectOf(task event.Task) string {
	const scrubbedBytes = 4096 // more than is shown, so that the cut does not hide a secret from the scrubber
	text := scrub.Secrets(clip.Head(cmp.Or(strings.TrimSpace(task.Subject), task.Description), scrubbedBytes))
	return strings.Clone(clip.Head(strings.Join(strings.Fields(text), " "), maxSubjectBytes))
}

// answersOf returns the sequence of each retained ready event of a session, by its task's. A rejection gives 0.
func (r *Room) answersOf(ctx context.Context, id string) (map[uint64]uint64, error) {
	answers, ns := map[uint64]uint64{}, r.Journal.Namespace
	span := journal.Range{Subjects: ns.Events([]string{subject.Ready, subject.Rejected}, id), HeadersOnly: true}
	return answers, r.Journal.Scan(ctx, span, func(record journal.Record) error {
		if input, ours := answer.InputOf(record); ours && record.Subject == ns.Event(subject.Ready, id) {
			answers[input] = record.Seq
		} else if ours {
			answers[input] = 0
		}
		return nil
	})
}

var stateOf = [...]string{
	open: event.StateReady, retrying: event.StateRetrying, succeeded: event.StateSucceeded, failed: event.StateFailed, skipped: event.StateSkipped,
}

func (n *node) describe(newest publication, answers map[uint64]uint64) event.GraphTask {
	readySeq, answered := answers[newest.seq]
	task := event.GraphTask{
		ID: n.id, Subject: newest.subject, State: stateOf[n.outcome], Attempt: int(max(n.taskAttempt, n.resultAttempt)), Seq: newest.seq, ReadySeq: readySeq,
	}
	for _, dependency := range n.dependsOn {
		task.DependsOn = append(task.DependsOn, dependency.id)
	}
	waits := n.waits.all()
	switch last := len(waits) - 1; {
	case last >= 0 && waits[last].seq == newest.seq && !answered:
		task.State, task.WaitsFor, task.Until = event.StateWaiting, waits[last].where(isUnmet), waits[last].deadline.UTC()
	case n.outcome == open && newest.seq == 0:
		task.State = event.StateUnknown
	case n.outcome == open && answered && readySeq == 0:
		task.State = event.StateRejected
	}
	return task
}

// Upstream returns what [Release.Upstream] would be for a task now.
func (r *Room) Upstream(ctx context.Context, task event.Task) ([]string, error) {
	newest, err := r.reachNewest(ctx, task.SessionID)
	if err != nil {
		return nil, err
	}
	g := newGraph(func(*wait, Cause, journal.Position) {})
	if err := r.replay(ctx, task.SessionID, newest, func(next step) { g.apply(next, false) }); err != nil {
		return nil, err
	}
	return upstream(g.publish(task).dependsOn), nil
}
