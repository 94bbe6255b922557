package inspector

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// graphPages bounds the replies that are read of one graph. Each holds some thousands of tasks.
	graphPages     = 4
	waitingPerList = 25
	namedWaits     = 8
	// listedFailures is how many of the newest are listed with their causes.
	listedFailures = 10
)

// graphView is a session's tasks, and how they hang together.
type graphView struct {
	Session string
	States  map[string]int
	Drawing drawing
	// Waiting holds a page of the tasks that wait, and MoreWaiting links to the next.
	Waiting     []waitingRow
	MoreWaiting string
	Failures    []taskState
	// Partial says that the session has more tasks than were read.
	Partial bool
}

// taskState is a task of a graph, and where it leads.
type taskState struct {
	event.GraphTask
	Session string
	// Cause says why it failed, or was skipped or rejected. RejectedAt is the sequence of its rejection.
	Cause      string
	RejectedAt uint64
}

// Link leads to the task's rejection or its brief, or to the task while it has neither.
func (t taskState) Link() string {
	if t.RejectedAt != 0 {
		return address("/rejection", "seq", t.RejectedAt)
	}
	if t.ReadySeq != 0 {
		return address("/brief", "seq", t.ReadySeq)
	}
	return address("/document", "session", t.Session, "kind", event.KindTask, "id", t.ID)
}

func (t taskState) hasFailed() bool {
	return t.State == event.StateRetrying || t.State == event.StateFailed || t.State == event.StateSkipped
}

// stateLabel is the graph query's word, but for a task that is only named by others.
func stateLabel(state string) string {
	if state == event.StateUnknown {
		return "not published"
	}
	return state
}

type waitingRow struct {
	taskState
	For     []taskState
	MoreFor int
}

// readTasks returns a session's tasks in order of id: all, or those with some ids. It reports whether there are more.
func (i *inspector) readTasks(ctx context.Context, session string, ids ...string) (tasks []taskState, partial bool, err error) {
	request := event.GraphRequest{IDs: ids}
	for range graphPages {
		reply, err := ask[event.GraphReply](ctx, i, "graph", session, request)
		if err != nil {
			return nil, false, err
		}
		for _, task := range reply.Tasks {
			tasks = append(tasks, taskState{GraphTask: task, Session: session})
		}
		request.After = reply.Next
		if reply.Next == "" {
			break
		}
	}
	return tasks, request.After != "", i.addCauses(ctx, session, tasks)
}

// addCauses reads the rejections and the newest failures. An invalid task never reaches the graph, which takes it for unknown.
func (i *inspector) addCauses(ctx context.Context, session string, tasks []taskState) error {
	var failed []*taskState
	unanswered := map[string]*taskState{}
	for n, task := range tasks {
		if task.hasFailed() {
			failed = append(failed, &tasks[n])
		} else if task.State == event.StateUnknown || task.State == event.StateRejected {
			unanswered[task.ID] = &tasks[n]
		}
	}
	stream, err := i.openStream(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(failed, func(a, b *taskState) int { return cmp.Compare(b.ResultSeq, a.ResultSeq) })
	for _, task := range failed[:min(len(failed), listedFailures)] {
		_, task.Cause = i.failureAt(ctx, stream, session, task.ResultSeq)
	}
	if len(unanswered) == 0 {
		return nil
	}
	return i.rejectionsOf(ctx, stream, session, func(rejection rejectionRow) {
		kind, _ := i.Namespace.Split(rejection.Subject)
		if task := unanswered[rejection.ID]; task != nil && task.RejectedAt == 0 && kind == subject.Created {
			task.State = event.StateRejected
			task.Cause = shorten(lineRunes, rejection.Message)
			task.RejectedAt = rejection.At.Seq
		}
	})
}

// stateOf returns nil for an id that the session does not know as a task.
func (i *inspector) stateOf(ctx context.Context, session, id string) (*taskState, error) {
	tasks, _, err := i.readTasks(ctx, session, id)
	if len(tasks) == 0 {
		return nil, err
	}
	return &tasks[0], err
}

// graphOf draws the part around one task, and lists the waiting tasks whose ids come after another.
func (i *inspector) graphOf(ctx context.Context, session, focus, after string) (graphView, error) {
	all, partial, err := i.readTasks(ctx, session)
	view := graphView{Session: session, Partial: partial, States: map[string]int{}}
	tasks := map[string]taskState{}
	for _, task := range all {
		tasks[task.ID] = task
		view.States[task.State]++
	}
	for _, task := range all {
		switch {
		case task.Cause != "" && len(view.Failures) < 2*listedFailures:
			view.Failures = append(view.Failures, task)
		case task.State != event.StateWaiting || task.ID <= after:
		case len(view.Waiting) < waitingPerList:
			view.Waiting = append(view.Waiting, waitingRowOf(task, tasks))
		default:
			view.MoreWaiting = address("/session", "session", session, "waiting-after", view.Waiting[waitingPerList-1].ID) + "#waiting"
		}
	}
	view.Drawing = draw(tasks, focus)
	return view, err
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
