package inspector

import (
	"net/http"
)

// waitingSessions bounds the sessions on a page, since each one's graph is read from the stream.
const waitingSessions = 5

type waitingPage struct {
	Total    uint64
	Sessions []waitingSession
	// More links to the sessions after these, if there may be any.
	More string
}

type waitingSession struct {
	graphView
	Fault string
}

func (i *inspector) waiting(r *http.Request) (any, error) {
	status, err := i.status(r.Context(), parameter(r, "after"), allSessions)
	if err != nil {
		return nil, err
	}
	page, next := waitingPage{Total: status.Waiting}, status.Next
	for _, session := range status.Sessions {
		if session.Waiting == 0 {
			continue
		}
		if len(page.Sessions) == waitingSessions {
			next = page.Sessions[waitingSessions-1].Session
			break
		}
		var listed waitingSession
		if listed.graphView, err = i.graphOf(r, session.ID); err != nil {
			listed.Fault = err.Error()
		}
		page.Sessions = append(page.Sessions, listed)
	}
	if next != "" && page.Total > 0 {
		page.More = address("/waiting", "after", next)
	}
	return page, nil
}
