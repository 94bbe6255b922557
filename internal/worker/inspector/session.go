package inspector

import (
	"net/http"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const searchResults = 20

var kinds = []string{
	event.KindKnowledge, event.KindContext, event.KindLearning, event.KindResult, event.KindTask,
	event.KindMessage, event.KindSegment, event.KindToolResult, event.KindCode,
}

type sessionPage struct {
	Activity activity
	// Query is a search for documents, which leads to their pages.
	Query    string
	Found    []hitRow
	Warnings []event.Warning
}

func (i *inspector) session(r *http.Request) (any, error) {
	session, err := sessionParameter(r)
	if err != nil {
		return nil, err
	}
	page := sessionPage{Query: strings.TrimSpace(r.FormValue("q"))}
	if page.Activity, err = i.readActivity(r, session); err != nil {
		return nil, err
	}
	if page.Query == "" || isRefresh(r) {
		return page, nil
	}
	options := event.Options{MinScore: new(0.0), MaxResults: new(searchResults), Kinds: kinds, Explain: new(true)}
	reply, err := ask[event.SearchReply](r.Context(), i, "search", session, event.SearchRequest{Query: page.Query, Options: options})
	page.Found, page.Warnings = hitRows(session, reply.Hits), reply.Warnings
	return page, err
}
