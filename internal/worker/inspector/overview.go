package inspector

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	sessionsPerPage = 25
	runningPerPage  = 15
	// allSessions is the most that one status lists.
	allSessions   = 1000
	statusTimeout = 5 * time.Second
)

type overviewPage struct {
	Warnings      []warning
	Figures       figures
	Activity      activity
	Status        event.Status
	MissingShards []string
	// The rest of the page matters most when one of these has failed.
	StatusFault, FiguresFault string
	// MoreSessions and FirstSessions link to other pages of sessions, if there are any.
	MoreSessions, FirstSessions string
}

func (i *inspector) overview(r *http.Request) (any, error) {
	var page overviewPage
	var err error
	if page.Activity, err = i.readActivity(r, ""); err != nil {
		return nil, err
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		var err error
		page.Figures, err = i.figures.get(r, func() (figures, error) { return i.readFigures(r.Context()) })
		if err != nil {
			page.FiguresFault = err.Error()
		}
	})
	after := parameter(r, "sessions-after")
	page.Status, err = i.statuses.get(r, func() (event.Status, error) { return i.status(r.Context(), after, sessionsPerPage) })
	reading.Wait()
	if err != nil {
		page.StatusFault = err.Error()
	}
	page.Status.Running = page.Status.Running[:min(len(page.Status.Running), runningPerPage)]
	if page.Status.Next != "" {
		page.MoreSessions = linkWith(r, "sessions-after", page.Status.Next) + "#sessions"
	}
	if after != "" {
		page.FirstSessions = linkWith(r, "sessions-after", "") + "#sessions"
	}
	page.MissingShards = missingShards(page.Status.Workers)
	if page.StatusFault != "" || len(page.MissingShards) > 0 {
		page.Activity.Command = ""
	}
	page.Warnings = warningsOf(page)
	return page, nil
}

func (i *inspector) status(ctx context.Context, after string, limit int) (event.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := ask[event.Status](ctx, i, "status", "", event.StatusRequest{After: after, Limit: limit})
	if err == nil {
		i.workers.Store(&status.Workers)
	}
	return status, err
}
