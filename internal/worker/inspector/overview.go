package inspector

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	sessionsPerPage = 25
	statusTimeout   = 5 * time.Second
	// statusLifetime spares an open tab's refreshes the status query, which counts every session.
	statusLifetime = 10 * time.Second
)

type overviewPage struct {
	Charts      []chart
	Activity    activity
	Status      event.Status
	StatusFault string
	// MoreSessions and FirstSessions link to other pages of sessions, if there are any.
	MoreSessions, FirstSessions string
}

type sessionCache struct{ atomic.Pointer[cachedStatus] }

type cachedStatus struct {
	event.Status
	after string
	at    time.Time
}

func (i *inspector) overview(r *http.Request) (any, error) {
	var page overviewPage
	var err error
	if page.Activity, err = i.readActivity(r, ""); err != nil {
		return nil, err
	}
	after := r.FormValue("sessions-after")
	if page.Status, err = i.status(r, after); err != nil {
		page.StatusFault = err.Error() // the rest matters most when the workers are in trouble
	}
	if page.Status.Next != "" {
		page.MoreSessions = linkWith(r, "sessions-after", page.Status.Next)
	}
	if after != "" {
		page.FirstSessions = linkWith(r, "sessions-after", "")
	}
	page.Charts = chartsOf(i.history.untilNow())
	return page, nil
}

func (i *inspector) status(r *http.Request, after string) (event.Status, error) {
	if last := i.sessions.Load(); isRefresh(r) && last != nil && last.after == after && time.Since(last.at) < statusLifetime {
		return last.Status, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	status, err := ask[event.Status](ctx, i, "status", "", event.StatusRequest{After: after, Limit: sessionsPerPage})
	if err == nil && len(status.Sessions) > 0 { // the first session shows at once
		i.sessions.Store(&cachedStatus{status, after, time.Now()})
	}
	return status, err
}
