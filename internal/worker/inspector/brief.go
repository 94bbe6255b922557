package inspector

import (
	"context"
	"net/http"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

type briefPage struct {
	storedBrief
	Title string
	// Latency is 0 if the task's own event is gone.
	Latency time.Duration
	View    briefView
}

func (i *inspector) brief(r *http.Request) (any, error) {
	ctx := r.Context()
	seq, err := seqParameter(r, "seq")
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
	page := briefPage{storedBrief: stored, Title: titleOf(stored.Task), View: i.viewOf(stored.Session, stored.Ready)}
	if task, found, _ := stream.At(ctx, stored.Brief.Seq); found { // the page is of use without it
		page.Latency = stored.At.Time.Sub(task.Time)
	}
	if stored.Brief.Dropped == nil && !page.View.SearchOff {
		now, err := i.explain(ctx, stored.Session, stored.Task)
		if err != nil {
			page.View.Unexplained = err.Error()
		} else {
			page.View.explainWith(stored.Session, now.Brief)
		}
	}
	return page, nil
}

// explain asks what a task's brief would be now, with its near misses and matched words.
func (i *inspector) explain(ctx context.Context, session string, task event.Task) (event.Ready, error) {
	task.AutoSearch.Explain, task.AutoSearch.Sections = new(true), new(false)
	return ask[event.Ready](ctx, i, "enrich", session, task)
}
