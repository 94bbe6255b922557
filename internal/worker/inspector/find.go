package inspector

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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
	// Session is where the search started, and Within says that it went no further.
	Session string
	Within  bool
	// Sessions have the query in their id, Named have it as theirs, and Matches hold its words.
	Sessions       []string
	Named, Matches []hitRow
	// Briefs are those of a task that is not indexed.
	Briefs     []taskRow
	Searched   int
	Unanswered []string
	// Cut says that there are more matches. More and Next link to those, and to further sessions.
	Cut        bool
	More, Next string
}

func (p findPage) searchBox() searchBox { return searchBox{p.Query, p.Session} }

func (p findPage) Empty() bool { return len(p.Sessions)+len(p.Named)+len(p.Matches)+len(p.Briefs) == 0 }

// find looks in the visitor's session first, and in all if that has nothing.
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
		page.Session, page.Within = session, len(page.Named)+len(page.Matches) > 0
	}
	if !page.Within {
		if len(sessions) > searchedSessions {
			sessions = sessions[:searchedSessions]
			page.Next = address("/find", "q", page.Query, "after", sessions[len(sessions)-1])
		}
		i.searchSessions(r.Context(), &page, sessions, limit)
	}
	found := slices.Concat(page.Named, page.Matches) // together, so that a graph is read once
	i.markWaiting(r.Context(), status, found)
	page.Named, page.Matches = found[:len(page.Named)], found[len(page.Named):]
	if page.Cut && limit < manyMatches {
		page.More = linkWith(r, "matches", "many")
	}
	if page.Empty() {
		page.Briefs, err = i.briefsOf(r, page.Query)
	}
	return page, err
}

func (i *inspector) searchSessions(ctx context.Context, page *findPage, sessions []string, limit int) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	named, matches, failures := make([][]hitRow, len(sessions)), make([][]hitRow, len(sessions)), make([]error, len(sessions))
	var searches errgroup.Group
	searches.SetLimit(searchesAtOnce)
	for n, session := range sessions {
		searches.Go(func() error {
			if named[n], failures[n] = i.named(ctx, session, page.Query); failures[n] == nil {
				matches[n], failures[n] = i.matching(ctx, session, page.Query, limit+1)
			}
			return nil
		})
	}
	_ = searches.Wait() // none fails

	page.Named, page.Unanswered = slices.Concat(named...), nil
	page.Matches = slices.DeleteFunc(slices.Concat(matches...), func(row hitRow) bool { return slices.ContainsFunc(page.Named, row.isSameDocument) })
	slices.SortStableFunc(page.Matches, mostWordsFirst)
	if page.Cut = len(page.Matches) > limit; page.Cut {
		page.Matches = page.Matches[:limit]
	}
	i.addStandings(ctx, page.Matches)
	for n, err := range failures {
		if err != nil {
			page.Unanswered = append(page.Unanswered, sessions[n])
		}
	}
	page.Searched = len(sessions) - len(page.Unanswered)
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

// briefsOf looks for a task among the latest briefs. One that was forgotten, or asked not to be remembered, is in no index.
func (i *inspector) briefsOf(r *http.Request, id string) ([]taskRow, error) {
	if strings.Contains(id, " ") {
		return nil, nil
	}
	stream, err := i.openStream(r.Context())
	if err != nil {
		return nil, err
	}
	briefs := walk{stream: stream, filter: i.Namespace.Event(subject.Ready, "*")}
	found, err := readList(r, briefs, "before", tasksPerPage, func(record journal.Record) (taskRow, bool) {
		brief, ok := i.readBrief(record)
		return rowOf(brief), ok && brief.ID == id
	})
	return found.Rows, err
}
