package inspector

import (
	"net/http"
	"sync"
)

// waitingSessions bounds the sessions on a page, since each one's graph is read from the stream.
const waitingSessions = 5

type waitingPage struct {
	Total    uint64
	Sessions []*waitingSession
	// More links to the sessions after these, if there may be any.
	More string
}

type waitingSession struct {
	Session string
	Graph   graphView
	Err     error
}

func (i *inspector) waiting(r *http.Request) (any, error) {
	return i.waits.get(r, func() (waitingPage, error) { return i.readWaiting(r) })
}

func (i *inspector) readWaiting(r *http.Request) (waitingPage, error) {
	status, err := i.status(r.Context(), parameter(r, "after"), allSessions)
	if err != nil {
		return waitingPage{}, err
	}
	page, next := waitingPage{Total: status.Waiting}, status.Next
	var reading sync.WaitGroup
	for _, session := range status.Sessions {
		if session.Waiting == 0 {
			continue
		}
		if len(page.Sessions) == waitingSessions {
			next = page.Sessions[waitingSessions-1].Session
			break
		}
		listed := &waitingSession{Session: session.ID}
		page.Sessions = append(page.Sessions, listed)
		reading.Go(func() { listed.Graph, listed.Err = i.graphOf(r.Context(), session.ID, "", "") })
	}
	reading.Wait()
	if next != "" && page.Total > 0 {
		page.More = address("/waiting", "after", next)
	}
	return page, nil
}
