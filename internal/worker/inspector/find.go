package inspector

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	fewMatches  = 20
	manyMatches = 200
	// A search opens each session's index, so a page looks into few, a few at a time.
	searchedSessions = 50
	searchesAtOnce   = 4
	searchTime       = 8 * time.Second
	maxQueryRunes    = 1000
	// likelyScore is what a document needs to be listed for its meaning alone.
	likelyScore = 0.3
)

type findPage struct {
	Query string
	// Session is where the search started, and Within says that its words were looked for no further.
	Session string
	Within  bool
	// Sessions have the query in their id, Named have it as theirs, and Matches hold its words.
	Sessions       []string
	Named, Matches []hitRow
	// Briefs are those of a task that has been forgotten, and Rejections those of inputs with the id.
	Briefs     []taskRow
	Rejections []rejectionRow
	Searched   int
	Unanswered []string
	// Cut says that there are more matches. More and Next link to those, and to further sessions.
	Cut        bool
	More, Next string
}

func (p findPage) searchBox() searchBox { return searchBox{p.Query, p.Session} }

func (p findPage) Empty() bool {
	return len(p.Sessions)+len(p.Named)+len(p.Matches)+len(p.Briefs)+len(p.Rejections) == 0
}

// find looks in the visitor's session first. It goes on to all for an id, or for words, that it does not find there.
func (i *inspector) find(r *http.Request) (any, error) {
	page, limit := findPage{Query: shorten(maxQueryRunes, parameter(r, "q"))}, fewMatches
	if page.Query == "" {
		return page, nil
	}
	if parameter(r, "matches") == "many" {
		limit = manyMatches
	}
	status, err := i.status(r.Context(), parameter(r, "after"), allSessions)
	if err != nil {
		return nil, err
	}
	var sessions []string
	for _, session := range status.Sessions {
		if sessions = append(sessions, session.ID); strings.Contains(strings.ToLower(session.ID), strings.ToLower(page.Query)) && len(page.Sessions) < limit {
			page.Sessions = append(page.Sessions, session.ID)
		}
	}
	if subject.CheckSession(page.Query) == nil && !slices.Contains(page.Sessions, page.Query) && i.exists(r.Context(), page.Query, nil) {
		page.Sessions = slices.Insert(page.Sessions, 0, page.Query)
	}

	if session := parameter(r, "session"); subject.CheckSession(session) == nil {
		i.searchSessions(r.Context(), &page, []string{session}, limit)
		page.Session = session
		page.Within = len(page.Named)+len(page.Matches) > 0
	}
	if len(page.Named) == 0 {
		if len(sessions) > searchedSessions {
			sessions = sessions[:searchedSessions]
			page.Next = address("/find", "q", page.Query, "after", sessions[len(sessions)-1])
		}
		i.searchSessions(r.Context(), &page, sessions, limit)
	}
	if page.Cut && limit < manyMatches {
		page.More = linkWith(r, "matches", "many") + "#matches"
	}
	err = i.addAnswers(r, &page)
	return page, err
}

func (i *inspector) searchSessions(ctx context.Context, page *findPage, sessions []string, limit int) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	found := make([][]hitRow, len(sessions))
	failures := make([]error, len(sessions))
	places := make(chan struct{}, searchesAtOnce)
	var searches sync.WaitGroup
	for n, session := range sessions {
		searches.Go(func() {
			if !i.isUnserved(session) { // which would only keep its place from the others
				places <- struct{}{}
				defer func() { <-places }()
			}
			found[n], failures[n] = i.searchSession(ctx, session, page, limit+1)
		})
	}
	searches.Wait()

	page.Unanswered = nil
	for _, row := range slices.Concat(found...) {
		if row.ID == page.Query {
			page.Named = append(page.Named, row)
		} else {
			page.Matches = append(page.Matches, row)
		}
	}
	for n, err := range failures {
		if err != nil {
			page.Unanswered = append(page.Unanswered, sessions[n])
		}
	}
	page.Searched = len(sessions) - len(page.Unanswered)
	slices.SortStableFunc(page.Matches, mostWordsFirst)
	page.Cut = page.Cut || len(page.Matches) > limit
	page.Matches = page.Matches[:min(len(page.Matches), limit)]
	i.addStandings(ctx, page.Named, page.Matches)
}

// searchSession also asks the graph, which has each task's state, and knows those that asked not to be remembered.
func (i *inspector) searchSession(ctx context.Context, session string, page *findPage, limit int) ([]hitRow, error) {
	rows, err := i.named(ctx, session, page.Query)
	if err == nil && !page.Within {
		var matches []hitRow
		matches, err = i.matching(ctx, session, page.Query, limit)
		rows = append(rows, slices.DeleteFunc(matches, func(row hitRow) bool { return row.ID == page.Query })...)
	}
	if err != nil {
		return nil, err
	}
	ids := []string{page.Query}
	for _, row := range rows {
		if row.Kind == event.KindTask && row.ID != page.Query {
			ids = append(ids, row.ID)
		}
	}
	tasks, _, err := i.readTasks(ctx, session, ids...)
	for _, task := range tasks {
		row := hitRow{Hit: event.Hit{Kind: event.KindTask, ID: task.ID, Title: task.Subject}, Session: session, State: task.State}
		switch at := slices.IndexFunc(rows, row.isSameDocument); {
		case task.Seq == 0: // it was imported, or only named by another
		case at >= 0:
			rows[at].State = task.State
		default:
			rows = append(rows, row)
		}
	}
	return rows, err
}

// mostWordsFirst suits a search box better than the score alone, which says how likely a document is to help a task.
func mostWordsFirst(a, b hitRow) int {
	return cmp.Or(len(b.Matched)-len(a.Matched), cmp.Compare(b.Score, a.Score))
}

// matching also returns what a brief would pass over, such as a superseded note.
func (i *inspector) matching(ctx context.Context, session, query string, limit int) ([]hitRow, error) {
	options := event.Options{MinScore: new(0.0), MaxResults: new(limit), Kinds: kinds, Explain: new(true)}
	reply, err := ask[event.SearchReply](ctx, i, "search", session, event.SearchRequest{Query: query, Options: options})
	for _, dropped := range reply.Dropped {
		if dropped.Reason != reasonHasResult {
			reply.Hits = append(reply.Hits, dropped.Hit)
		}
	}
	hits := slices.DeleteFunc(reply.Hits, func(hit event.Hit) bool { return len(hit.Matched) == 0 && hit.Score < likelyScore })
	return hitRows(session, hits), err
}

// addAnswers looks for the id among the latest rejections, and for want of anything else, among the latest briefs.
func (i *inspector) addAnswers(r *http.Request, page *findPage) error {
	stream, err := i.openStream(r.Context())
	if err != nil {
		return err
	}
	err = i.rejectionsOf(r.Context(), stream, "*", func(row rejectionRow) {
		if row.ID == page.Query && len(page.Rejections) < rejectionsPerPage {
			page.Rejections = append(page.Rejections, row)
		}
	})
	if err != nil || !page.Empty() {
		return err
	}
	briefs, err := readList(r, walk{stream: stream, filter: i.Namespace.Event(subject.Ready, "*")}, "briefs", tasksPerPage, func(record journal.Record) (taskRow, bool) {
		brief, ok := i.readBrief(record)
		return rowOf(brief), ok && brief.ID == page.Query
	})
	page.Briefs = briefs.Rows
	return err
}
