package enrich_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func broken(context.Context) error { return errBroken }

func TestSearch(t *testing.T) {
	w := newWorld(t, note("story", story), segment("seg", "", "Use jitter"))
	for i := range 3 {
		w.add(own, event.Task{ID: fmt.Sprint("t", i), Subject: "backoff " + filler(i, 9)})
	}
	enricher := newEnricher(t, enrich.Config{Defaults: event.Options{Enabled: new(false), TokenBudget: new(1), MinScore: new(0.0)}})
	find := func(options event.Options) []event.Hit {
		reply, err := enricher.Search(t.Context(), w.sessions, own, event.SearchRequest{Query: topic, Options: options})
		if err != nil {
			t.Fatal(err)
		}
		return reply.Hits
	}
	same(t, "all", sorted(ids(find(event.Options{}))), "story t0 t1 t2")
	same(t, "snippet", find(event.Options{})[0].Snippet, story)
	same(t, "segments", ids(find(event.Options{Kinds: []string{"segment"}})), "seg")
	same(t, "disabled", ids(find(event.Options{Enabled: new(false)})), "")
	holds(t, find(event.Options{TokenBudget: new(20)})[0].Snippet, "[… truncated]")

	request := event.SearchRequest{Query: topic, Scopes: []string{"shared-x"}}
	_, err := enricher.Search(t.Context(), w.breaking(own, "catch up", broken), own, request)
	same(t, "the session's error", errors.Is(err, errBroken), true)
	reply, err := enricher.Search(t.Context(), w.breaking("shared-x", "search", broken), own, request)
	same(t, "a scope's error", fmt.Sprint(err, reply.Degraded, len(reply.Hits)), "<nil> true 4")
}

func learning(id, content string) event.Knowledge {
	return event.Knowledge{ID: id, Kind: event.KindLearning, Content: content}
}

func TestLearnings(t *testing.T) {
	w, enricher := newWorld(t), newEnricher(t, enrich.Config{})
	sessions := enrich.Sessions(w.sessions)
	ask := func(keywords ...string) (event.LearningsReply, string) {
		reply, err := enricher.Learnings(t.Context(), sessions, own, event.LearningsRequest{Keywords: keywords, Scopes: []string{"shared-team"}})
		if err != nil {
			t.Fatal(err)
		}
		var points []string
		for _, hit := range reply.Hits {
			points = append(points, fmt.Sprint(hit.ID, "=", hit.Points))
		}
		return reply, strings.Join(points, " ")
	}
	reply, _ := ask("sql")
	holds(t, reply.Text, "No learnings found", "new")

	whole := "# Locks\n\n```sql\nselect 1\n```\nIndex first."
	w.add(own, learning("SQL-locks.md", whole), learning("naming.md", "Short names.")).
		add("shared-team", learning("naming.md", "sql sql sql"), learning("orm.md", "SQL hides; read the sql."))
	reply, points := ask("Sql", " INDEX ", "sql", "")
	same(t, "points", points, "SQL-locks.md=5 orm.md=2")
	holds(t, reply.Text, "Apply these", "````markdown\n"+whole+"\n````")

	reply, points = ask("zebra")
	same(t, "no match", points, "")
	holds(t, reply.Text, "- SQL-locks.md\n- naming.md\n- orm.md")

	for i := range 6 {
		w.add(own, learning(fmt.Sprint("big", i), strings.Repeat("cache ", 22000+i)))
	}
	reply, _ = ask("cache")
	same(t, "the best five", ids(reply.Hits), "big5 big4 big3 big2 big1")
	same(t, "fits a reply", len(reply.Text) < 610<<10, true)
	holds(t, codes(reply.Warnings), "over_limit")

	sessions = w.breaking("shared-team", "get", broken)
	reply, points = ask("sql")
	same(t, "without the scope", points+" "+codes(reply.Warnings), "SQL-locks.md=4 search_failed")
}
