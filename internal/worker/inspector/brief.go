package inspector

import (
	"context"
	"net/http"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

type briefPage struct {
	storedBrief
	Title string
	// Latency is 0 if the task's own event is gone. It includes any wait for dependencies.
	Latency time.Duration
	// NoResult says that the session holds no result of the task that is newer than the task.
	NoResult bool
	View     briefView
}

func (p briefPage) searchBox() searchBox { return searchBox{Session: p.Session} }

func (i *inspector) brief(r *http.Request) (any, error) {
	ctx := r.Context()
	seq, err := i.briefParameter(r)
	if err != nil {
		return nil, err
	}
	stream, err := i.openStream(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := i.briefAt(ctx, stream, seq)
	if err != nil {
		return nil, err
	}
	page := briefPage{storedBrief: stored, Title: titleOf(stored.Task)}
	if stored.taskStored.Seq != 0 && stored.Agent == "" {
		page.Latency = stored.At.Time.Sub(stored.taskStored.Time)
	}
	question := i.readWhyNot(r, stored.Session, stored.Scopes)
	page.View = i.explainedView(r, stream, stored, question)
	page.View.answer(question)
	result := []hitRow{resultRow(stored.Session, stored.ID)}
	i.addStandings(ctx, append(page.View.lists(), result)...)
	page.NoResult = result[0].Gone || result[0].Now != nil && result[0].Now.Seq < stored.Brief.Seq
	return page, nil
}

// explainedView replays a brief, if the page needs more than its record has.
func (i *inspector) explainedView(r *http.Request, stream *journal.Journal, stored storedBrief, question whyNot) briefView {
	view := viewOf(stored.Session, stored.Ready, stored.At.Seq)
	view.LacksText = stored.Agent != ""
	if question.Query == "" && view.isExplained() {
		return view
	}
	within := unasked
	if question.Query != "" || r.Form.Has("replay") {
		within = onDemand
	}
	again, err := i.explain(r.Context(), stream, stored, question.keys, within)
	if err != nil {
		view.Unexplained = err.Error()
		if within == unasked {
			view.ReplayLink = linkWith(r, "replay", "all")
		}
		return view
	}
	if stored.Agent != "" && again.IsSame && !stored.Brief.Degraded {
		stored.Brief = again.Brief
		stored.Brief.Dropped = nil // they are the replay's, with any doubt of it
		view = viewOf(stored.Session, stored.Ready, stored.At.Seq)
	}
	view.explainWith(again.Brief, doubtOf(stored, again))
	return view
}

// briefParameter takes a sequence, or a session and the id of a task, for its newest brief.
func (i *inspector) briefParameter(r *http.Request) (uint64, error) {
	id := parameter(r, "task")
	if id == "" {
		return seqParameter(r, "seq")
	}
	session, err := sessionParameter(r)
	if err != nil {
		return 0, err
	}
	task, err := i.stateOf(r.Context(), session, id)
	switch {
	case err != nil:
		return 0, err
	case task != nil && task.ReadySeq != 0:
		return i.newestBrief(r.Context(), session, task.GraphTask)
	case task != nil && parameter(r, "why") == "":
		return 0, redirect(task.Link())
	case task == nil:
		return 0, notFound("The task %.160q has no brief: it was imported, or the session %q has no such task.", id, session)
	case task.State == event.StateWaiting || task.State == event.StateRejected:
		return 0, notFound("The task %.160q has no brief, as its state is %s.", id, task.State)
	case task.Seq == 0:
		return 0, notFound("The task %.160q has no brief: it was imported, or has not been published.", id)
	}
	return 0, notFound("The task %.160q has no brief: that is still being made, has expired, or was erased.", id)
}

// newestBrief prefers a task's last claim to its ready event, since the agent got the brief that was made at the claim.
func (i *inspector) newestBrief(ctx context.Context, session string, task event.GraphTask) (uint64, error) {
	stream, err := i.openStream(ctx)
	if err != nil {
		return 0, err
	}
	var before uint64
	if task.Agent == "" && task.ResultSeq > task.Seq {
		before = task.ResultSeq // skips the claims of all later tasks
	}
	seq := task.ReadySeq
	claims := walk{stream: stream, filter: i.Namespace.Event(subject.Claim, session)}
	_, err = claims.backwards(ctx, before, func(record journal.Record) bool {
		if record.Seq < task.Seq {
			return false
		}
		if brief, ok := i.readBrief(record); ok && brief.ID == task.ID {
			seq = record.Seq
			return false
		}
		return true
	})
	return seq, err
}
