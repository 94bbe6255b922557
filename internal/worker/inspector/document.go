package inspector

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

type documentPage struct {
	Session string
	Key     event.Key
	// Document is nil if the session does not hold it now. Briefs may still quote it.
	Document *event.Document
	Text     string
	Uses     list[useRow]
}

// useRow is a task whose brief quotes the document.
type useRow struct {
	Task  taskRow
	Quote document.Quote
}

func (i *inspector) document(r *http.Request) (any, error) {
	session, err := sessionParameter(r)
	if err != nil {
		return nil, err
	}
	page := documentPage{Session: session, Key: event.Key{Kind: cmp.Or(r.FormValue("kind"), event.KindKnowledge), ID: r.FormValue("id")}}
	stream, err := i.openStream(r.Context())
	if err != nil {
		return nil, err
	}
	found, err := ask[event.Document](r.Context(), i, "get", session, event.GetRequest{Kind: page.Key.Kind, ID: page.Key.ID})
	if refusal, _ := errors.AsType[problem](err); err != nil && refusal.Status != http.StatusNotFound {
		return nil, err
	}
	if err == nil {
		page.Document, page.Text = &found, document.Text(found)
	}
	briefs := walk{stream: stream, filter: document.QuotingSubject(i.Namespace, session)}
	page.Uses, err = readList(r, briefs, "before", tasksPerPage, func(record journal.Record) (useRow, bool) {
		brief, ok := i.readBrief(record)
		for _, quote := range document.Quotes(brief.Ready, brief.Session, session) {
			if quote.Key == page.Key && quote.Place != document.Definition && quote.Place != document.NearMiss {
				return useRow{rowOf(brief), quote}, ok
			}
		}
		return useRow{}, false
	})
	return page, err
}
