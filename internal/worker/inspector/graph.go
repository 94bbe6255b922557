package inspector

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// graphPages bounds the replies that are read of one graph. Each holds some thousands of tasks.
	graphPages     = 4
	waitingPerList = 25
	namedWaits     = 8
)

var states = []string{
	event.StateWaiting, event.StateReady, event.StateRunning, event.StateRetrying, event.StateSucceeded,
	event.StateFailed, event.StateSkipped, event.StateRejected, event.StateUnknown,
}

// graphView is a session's tasks, and how they hang together.
type graphView struct {
	Session string
	States  []stateCount
	Drawing drawing
	// Waiting holds the first of the tasks that wait, and MoreWaiting counts the rest.
	Waiting     []waitingRow
	MoreWaiting int
	// Partial says that the session has more tasks than were read.
	Partial bool
}

type stateCount struct {
	State string
	Count int
}

// taskState is a task of a graph, and where it leads.
type taskState struct {
	event.GraphTask
	Session string
}

// Link leads to the task's brief, or to the task while it has none.
func (t taskState) Link() string {
	if t.ReadySeq != 0 {
		return address("/brief", "seq", t.ReadySeq)
	}
	return address("/document", "session", t.Session, "kind", event.KindTask, "id", t.ID)
}

// HasResult reports whether the task has ended, for good or not.
func (t taskState) HasResult() bool {
	return slices.Contains([]string{event.StateRetrying, event.StateSucceeded, event.StateFailed, event.StateSkipped}, t.State)
}

// Label words the state. A ready task may be running without a claim, and an unknown one has not been published.
func (t taskState) Label() string { return stateLabel(t.State) }

func (s stateCount) Label() string { return stateLabel(s.State) }

func stateLabel(state string) string {
	return cmp.Or(map[string]string{event.StateReady: "no result yet", event.StateUnknown: "not published"}[state], state)
}

type waitingRow struct {
	taskState
	For     []taskState
	MoreFor int
}

// readGraph returns a session's tasks in order of id. Next is set if there are more.
func (i *inspector) readGraph(ctx context.Context, session string) (all event.GraphReply, err error) {
	for range graphPages {
		reply, err := ask[event.GraphReply](ctx, i, "graph", session, event.GraphRequest{After: all.Next})
		if all.Tasks, all.Next = append(all.Tasks, reply.Tasks...), reply.Next; err != nil || all.Next == "" {
			return all, err
		}
	}
	return all, nil
}

// stateOf returns nil for an id that the session does not know as a task.
func (i *inspector) stateOf(ctx context.Context, session, id string) (*taskState, error) {
	reply, err := ask[event.GraphReply](ctx, i, "graph", session, event.GraphRequest{IDs: []string{id}})
	if at := slices.IndexFunc(reply.Tasks, func(task event.GraphTask) bool { return task.ID == id }); at >= 0 {
		return &taskState{reply.Tasks[at], session}, nil
	}
	return nil, err
}

func (i *inspector) graphOf(r *http.Request, session string) (graphView, error) {
	reply, err := i.graphs.get(r, session, func() (event.GraphReply, error) { return i.readGraph(r.Context(), session) })
	view := graphView{Session: session, Partial: reply.Next != ""}
	tasks, counts := map[string]taskState{}, map[string]int{}
	for _, task := range reply.Tasks {
		tasks[task.ID] = taskState{task, session}
		counts[task.State]++
	}
	for _, state := range states {
		if counts[state] > 0 {
			view.States = append(view.States, stateCount{state, counts[state]})
		}
	}
	for _, task := range reply.Tasks {
		if task.State == event.StateWaiting && len(view.Waiting) < waitingPerList {
			view.Waiting = append(view.Waiting, waitingRowOf(tasks[task.ID], tasks))
		}
	}
	view.MoreWaiting = counts[event.StateWaiting] - len(view.Waiting)
	view.Drawing = draw(tasks, r.FormValue("task"))
	return view, err
}

// markWaiting marks the tasks that wait. It reads only the graphs of sessions in which the status has any.
func (i *inspector) markWaiting(ctx context.Context, status event.Status, rows []hitRow) {
	for _, session := range status.Sessions {
		isTask := func(row hitRow) bool { return row.Session == session.ID && row.Kind == event.KindTask }
		if session.Waiting == 0 || !slices.ContainsFunc(rows, isTask) {
			continue
		}
		graph, _ := i.readGraph(ctx, session.ID) // the page is of use without it
		for n, row := range rows {
			if isTask(row) {
				rows[n].Waiting = slices.ContainsFunc(graph.Tasks, func(task event.GraphTask) bool { return task.ID == row.ID && task.State == event.StateWaiting })
			}
		}
	}
}

func waitingRowOf(task taskState, tasks map[string]taskState) waitingRow {
	row := waitingRow{taskState: task, MoreFor: max(len(task.WaitsFor)-namedWaits, 0)}
	for _, id := range task.WaitsFor[:len(task.WaitsFor)-row.MoreFor] {
		dependency := tasks[id]
		dependency.ID, dependency.Session = id, task.Session // it may be on a page that was not read
		row.For = append(row.For, dependency)
	}
	return row
}
