package inspector

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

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
	page := briefPage{storedBrief: stored, Title: titleOf(stored.Task), View: viewOf(stored.Session, stored.Ready, stored.At.Seq)}
	made := moment{stored.Brief.Seq, stored.At.Time}
	task, found, _ := stream.At(ctx, stored.Brief.Seq) // the page is of use without it
	if found {
		page.Latency = stored.At.Time.Sub(task.Time)
	}
	if stored.Waits() {
		made.seq = stored.At.Seq
	} else if found {
		made.time = task.Time
	}
	i.askWhyNot(r, &page.View)
	var reading sync.WaitGroup // so that a shard without a worker is waited for only once
	reading.Go(func() {
		result := []hitRow{resultRow(stored.Session, stored.ID)}
		i.addStandings(ctx, result)
		page.NoResult = result[0].Gone || result[0].Now != nil && result[0].Now.Seq < stored.Brief.Seq
	})
	i.judge(ctx, &page.View, made, i.searchAgain(ctx, &page.View, made, stored.At.Time))
	reading.Wait()
	return page, nil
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
	case task == nil:
		return 0, notFound("The session %q has no task %.160q.", session, id)
	case task.ReadySeq == 0:
		return 0, redirect(task.Link())
	}
	return task.ReadySeq, nil
}

// searchAgain repeats a stored brief's search under its own settings, if the page needs more than the brief records.
func (i *inspector) searchAgain(ctx context.Context, v *briefView, made moment, briefed time.Time) []hitRow {
	isExplained := v.Brief.Dropped != nil && v.Brief.Options != nil // an earlier release recorded no signals
	if v.SearchOff || isExplained && len(v.WhyNot.Answers) == 0 {
		return nil
	}
	task := v.task
	task.AutoSearch = v.Settings
	// An age counted from the task's time.
	if since, _, err := v.Settings.Since.Span(made.time); err == nil && v.Settings.Since != "" {
		task.AutoSearch.Since = event.Moment(since.UTC().Format(time.RFC3339Nano))
	}
	// Without a bound, all that the session has gained since would take the near misses' places.
	_, until, err := v.Settings.Until.Span(made.time)
	if err != nil || v.Settings.Until == "" {
		until = briefed
	}
	task.AutoSearch.Until = event.Moment(until.UTC().Format(time.RFC3339Nano))
	again, err := i.explain(ctx, v.session, task, slices.Concat(v.WhyNot.Answers, v.Hits))
	candidates := candidatesOf(v.session, again.Brief, reasonHitNow)
	v.Present = defaultsIn(again.Brief.Options, task.AutoSearch)
	for n, candidate := range candidates {
		if hasSetting(v.Present, candidate.Reason) {
			candidates[n].presentDefault = candidate.Reason
		}
	}
	switch {
	case err != nil:
		v.Unexplained = err.Error()
	case again.Brief.Degraded && len(candidates) == 0:
		v.Unexplained = "The search did not finish."
	case !isExplained:
		v.explainWith(candidates)
	}
	return candidates
}
