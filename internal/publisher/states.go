package publisher

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const statusCancelled = "cancelled"

// taskState is how a task stands. The fields beside the graph's are set by [app.readEvents].
type taskState struct {
	event.GraphTask
	// publication is its newest task.created, and result the result that counts. Each is nil if the stream has none.
	publication, result *inbound.Event
	// ran is the publication that the result is for. It is an earlier one if the task was published again while it ran.
	ran *inbound.Event
}

// graph is some or all of a session's tasks, by id.
type graph struct {
	tasks          map[string]*taskState
	seq, forgetSeq uint64
}

// task returns one in the state unknown for an id that the graph lacks.
func (g graph) task(id string) *taskState {
	return cmp.Or(g.tasks[id], &taskState{GraphTask: event.GraphTask{ID: id, State: event.StateUnknown}})
}

// oldestFirst lists the tasks in the order of their publications.
func (g graph) oldestFirst() []*taskState {
	return slices.SortedFunc(maps.Values(g.tasks), func(a, b *taskState) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), strings.Compare(a.ID, b.ID))
	})
}

// readGraph asks a worker for the tasks with some ids, or for all. It may return more than was asked for.
func (a *app) readGraph(ctx context.Context, ids ...string) (graph, error) {
	const maxAsked = 500 // more might not fit a request, and are a good part of the session anyway
	if len(ids) > maxAsked {
		ids = nil
	}
	reply, err := inSession(ctx, a, ids, func(c *client.Client, ctx context.Context, session string, ids []string) (event.GraphReply, error) {
		return c.Graph(ctx, session, ids...)
	})
	g := graph{tasks: map[string]*taskState{}, seq: reply.Seq, forgetSeq: reply.ForgetSeq}
	for _, task := range reply.Tasks {
		// A task that is published again after its result keeps that outcome in the graph, but it runs again.
		if task.Queue != "" && isEnd(task.State) {
			task.State = event.StateReady
		}
		g.tasks[task.ID] = &taskState{GraphTask: task}
	}
	return g, err
}

// readEvents adds to some tasks their events as they were stored, without redaction.
func (a *app) readEvents(ctx context.Context, tasks []*taskState) (err error) {
	if a.stream == nil {
		if a.stream, err = a.openStream(ctx); err != nil {
			return err
		}
	}
	stream := a.stream
	var seqs []uint64
	for _, task := range tasks {
		seqs = append(seqs, task.Seq, task.ResultSeq)
	}
	events := map[uint64]*inbound.Event{}
	err = stream.Each(ctx, slices.DeleteFunc(seqs, func(seq uint64) bool { return seq == 0 }), func(record journal.Record) error {
		events[record.Seq] = inbound.Read(stream.Namespace, record)
		return nil
	})
	if err != nil {
		return err
	}
	for _, task := range tasks {
		task.publication = events[task.Seq]
		task.result = events[task.ResultSeq]
		if task.ran, err = publicationThatRan(ctx, stream, task); err != nil {
			return err
		}
	}
	return nil
}

func publicationThatRan(ctx context.Context, stream *journal.Journal, task *taskState) (*inbound.Event, error) {
	if task.State != event.StateSucceeded || task.result == nil {
		return task.publication, nil
	}
	claimSeq := task.result.Origin().Claim
	if claimSeq == 0 || claimSeq > task.Seq {
		return task.publication, nil
	}
	record, _, err := stream.At(ctx, claimSeq)
	var claim event.ClaimEvent
	if err != nil || json.Unmarshal(record.Data, &claim) != nil {
		return nil, err
	}
	record, _, err = stream.At(ctx, claim.TaskSeq)
	return inbound.Read(stream.Namespace, record), err
}

// inputOf returns false for no event, and for one that is no valid input of that type.
func inputOf[T event.Input](e *inbound.Event) (input T, ok bool) {
	if e == nil {
		return input, false
	}
	return inbound.As[T](e)
}

func isEnd(state string) bool { return state == event.StateSucceeded || isFailure(state) }

func isFailure(state string) bool { return state == event.StateFailed || state == event.StateSkipped }

// isBlocked reports a task that a dependency's failure kept from running. It may not have its result yet.
func (t *taskState) isBlocked() bool {
	return len(t.Blocked) > 0 && (t.State == event.StateSkipped || t.State == event.StateReady)
}

// hasFailed reports a task that has ended without success, or is about to.
func (t *taskState) hasFailed() bool { return isFailure(t.State) || t.isBlocked() }

// label is the state, or cancelled for a task that failed in that way.
func (t *taskState) label() string {
	result, found := inputOf[event.Result](t.result)
	if found && t.State == event.StateFailed {
		return outcomeOf(result)
	}
	return t.State
}

// outcomeOf names the state in which a result leaves its task, or cancelled.
func outcomeOf(result event.Result) string {
	outcome := session.OutcomeOf(result)
	if outcome == session.Failed && slices.Contains([]string{statusCancelled, "canceled"}, strings.ToLower(result.Status)) {
		return statusCancelled
	}
	return outcome.String()
}

// whyFailed is what a failure says, on one short line and with secrets redacted.
func whyFailed(result event.Result) string {
	const maxBytes = 200
	if !result.Failed() {
		return ""
	}
	words := strings.Fields(scrub.Secrets(cmp.Or(result.Error, result.Output)))
	return clip.Middle(strings.Join(words, " "), maxBytes)
}

func withAttempt(id string, attempt int) string {
	if attempt > 1 {
		return fmt.Sprintf("%s (attempt %d)", id, attempt)
	}
	return id
}
