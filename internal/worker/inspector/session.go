package inspector

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const documentsPerPage = 15

var kinds = []string{
	event.KindKnowledge, event.KindContext, event.KindLearning, event.KindResult, event.KindTask,
	event.KindMessage, event.KindSegment, event.KindToolResult, event.KindCode,
}

type sessionPage struct {
	Activity activity
	holdings
	// Fault says why the workers' part of the page is missing. The stream's part is of use without it.
	Fault string
}

// holdings is the workers' part of a session's page.
type holdings struct {
	Graph graphView
	// Kinds counts what the session holds, and Documents is a page of it.
	Kinds     []kindCount
	Documents []hitRow
	// MoreDocuments and FirstDocuments link to other pages, if there are any.
	MoreDocuments, FirstDocuments string
}

type kindCount struct {
	Kind   string
	Count  int
	Chosen bool
}

func (p sessionPage) searchBox() searchBox { return searchBox{Session: p.Activity.Session} }

func (i *inspector) session(r *http.Request) (any, error) {
	session, err := sessionParameter(r)
	if err != nil {
		return nil, err
	}
	var page sessionPage
	if page.Activity, err = i.readActivity(r, session); err != nil {
		return nil, err
	}
	page.holdings, err = i.sessions.get(r, func() (holdings, error) { return i.readHoldings(r, session) })
	if refusal, _ := errors.AsType[problem](err); refusal.Status == http.StatusNotFound {
		return nil, err
	}
	if err != nil {
		page.Fault, page.Activity.Command = err.Error(), ""
	}
	return page, nil
}

func (i *inspector) readHoldings(r *http.Request, session string) (held holdings, err error) {
	counts, err := i.countsOf(r.Context(), session)
	if err != nil {
		return held, err
	}
	if !i.exists(r.Context(), session, counts) {
		return held, notFound("There is no session %q, or it has been purged. Ids are case-sensitive, and the box above also finds a part of one.", session)
	}
	if err = i.addDocuments(r, session, &held, counts); err == nil {
		held.Graph, err = i.graphOf(r.Context(), session, r.FormValue("task"), r.FormValue("waiting-after"))
	}
	return held, err
}

func (i *inspector) countsOf(ctx context.Context, session string) (map[string]int, error) {
	reply, err := ask[event.ListReply](ctx, i, "list", session, event.ListRequest{Limit: new(0)})
	return reply.Counts, err
}

// exists reports whether a session holds a document, or has any event. In doubt it does.
func (i *inspector) exists(ctx context.Context, session string, counts map[string]int) bool {
	if len(counts) > 0 {
		return true
	}
	stream, err := i.openStream(ctx)
	if err != nil {
		return true
	}
	last, err := stream.Last(ctx, i.Namespace.Events(slices.Concat(subject.Inputs, subject.Outputs), session)...)
	return err != nil || last.Seq != 0
}

// addDocuments lists one kind: the one that is asked for, or the first that the session has.
func (i *inspector) addDocuments(r *http.Request, session string, page *holdings, counts map[string]int) error {
	chosen, after := parameter(r, "kind"), r.FormValue("documents-after")
	for _, kind := range kinds {
		if counts[kind] == 0 {
			continue
		}
		if counts[chosen] == 0 {
			chosen = kind
		}
		page.Kinds = append(page.Kinds, kindCount{kind, counts[kind], kind == chosen})
	}
	if len(page.Kinds) == 0 {
		return nil
	}
	request := event.ListRequest{After: after, Limit: new(documentsPerPage), ListFilter: event.ListFilter{Kinds: []string{chosen}}}
	reply, err := ask[event.ListReply](r.Context(), i, "list", session, request)
	page.Documents = listedRows(session, reply.Documents)
	i.addVersions(r.Context(), page.Documents)
	if reply.Next != "" {
		page.MoreDocuments = linkWith(r, "documents-after", reply.Next)
	}
	if after != "" {
		page.FirstDocuments = linkWith(r, "documents-after", "")
	}
	return err
}
