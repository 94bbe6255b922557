package index

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestReplaceAndForget(t *testing.T) {
	s := newSession(t, note("a", "walrus"), event.Knowledge{ID: "a", Kind: event.KindContext, Content: "otter"}, note("b", "heron"))
	s.flush()
	s.apply(note("a", "narwhal"))
	s.finds("walrus")
	s.apply(event.Forget{ID: "a", Kind: event.KindContext})
	s.finds("otter narwhal", "a")
	s.apply(event.Forget{ID: "a"})
	s.finds("narwhal heron", "b")
	s.apply(event.Forget{All: true}, note("a", "narwhal"))
	s.finds("narwhal heron", "a")
	equal(t, s.Position(), positionOf(8))
	equal(t, len(filesIn(t, s.dir)), 0)

	must(t, s.Apply(positionOf(8), event.Forget{All: true}))
	s.finds("narwhal", "a")
}

func TestWhichResultCounts(t *testing.T) {
	s := newSession(t,
		event.Task{ID: "t", Subject: "Prune the orchard"},
		event.Result{TaskID: "t", Error: "ladder"},
		event.Result{TaskID: "t", Error: "ladder"},
		event.Task{ID: "t", Subject: "Prune the orchard", Attempt: 2},
		event.Result{TaskID: "t", Output: "pears"},
		event.Result{TaskID: "t", Attempt: 1, Status: "timeout", Output: "apples", Error: "dusk"},
		event.Result{TaskID: "t", Attempt: 1, Output: "plums"},
	)
	counting := s.get(event.KindResult, "t")
	equal(t, fmt.Sprint(counting.Title, counting.Attempt, counting.Content), "Prune the orchard2pears")
	s.finds("ladder apples plums")
	failures, err := s.Failures(t.Context(), "t")
	must(t, err)
	if len(failures) != 2 || failures[0].Content != "ladder" || failures[1].Content != "apples\n\ndusk" {
		t.Errorf("failures: %+v", failures)
	}
	equal(t, s.search(search.Query{Subject: "orchard", Kinds: []string{event.KindTask}}).Ranked[0].Finished, true)

	for i := range 3 * store.MaxFailures {
		s.apply(event.Result{TaskID: "t", Attempt: 1, Error: fmt.Sprint(i)})
	}
	failures, err = s.Failures(t.Context(), "t")
	must(t, err)
	equal(t, len(failures), store.MaxFailures)
	equal(t, s.get(event.KindResult, "t").Content, "pears")
}

func TestAResultFollowsItsTasksSubject(t *testing.T) {
	s := newSession(t, event.Result{TaskID: "t", Output: "pears"})
	s.flush()
	s.apply(event.Task{ID: "t", Subject: "orchard"})
	wantIDs(t, s.search(search.Query{Subject: "orchard", Kinds: []string{event.KindResult}}).Ranked, "t")
	s.apply(event.Forget{ID: "t", Kind: event.KindTask})
	s.finds("orchard")
	s.finds("pears", "t")
}

func TestATaskThatIsNotRememberedKeepsOnlyItsAttempt(t *testing.T) {
	s := newSession(t, event.Task{ID: "t", Subject: "orchard", Attempt: 3, Remember: new(false)}, event.Result{TaskID: "t", Output: "pears"})
	s.finds("orchard")
	equal(t, s.get(event.KindResult, "t").Attempt, 3)
	if _, err := s.Get(t.Context(), event.Key{Kind: event.KindTask, ID: "t"}); !errors.Is(err, search.ErrNotFound) {
		t.Errorf("Get gives %v", err)
	}
}

func TestStreamedPartsAreRankedTogether(t *testing.T) {
	text := strings.Repeat("all quiet here\n", 200) + "the turbine stalled at dawn\n" + strings.Repeat("all quiet here\n", 200)
	s := newSession(t)
	for i := 0; i < len(text); i += 5 {
		s.apply(event.Knowledge{ID: "log", Part: i/5 + 1, Content: text[i:min(i+5, len(text))]})
	}
	equal(t, s.get("", "log").Content, text)
	wantIDs(t, s.search(search.Query{Subject: "stalled turbine", MinScore: defaultMinScore}).Ranked, "log")
	equal(t, s.state.View().Population(store.Prose).Records, len(text)/1024+1)
}

func TestSegmentPartsAddTheirMessages(t *testing.T) {
	part := func(n int, summary, content string) event.Knowledge {
		return event.Knowledge{ID: "s", Kind: event.KindSegment, Part: n, Summary: summary, Messages: []event.Message{{Role: "user", Content: content}}}
	}
	whole := newSession(t, part(0, "Gardening", "one"), part(3, "", "three"), part(2, "", "two")).get(event.KindSegment, "s")
	equal(t, fmt.Sprint(whole.Summary, whole.Messages), "Gardening[{user one} {user two} {user three}]")
}

func TestSecretsAreNotStored(t *testing.T) {
	const password = "tr0ub4dor9x"
	address := "postgres://app:" + password + "@db.example.com/shop"
	s := newSession(t,
		event.Knowledge{ID: "a", Title: address, Content: address, Summary: address, Tags: []string{address}, Messages: []event.Message{{Content: address}}},
		event.Task{ID: "a", Subject: address, Description: address},
		event.Result{TaskID: "a", Output: address, Error: address},
		event.Knowledge{ID: "a", Kind: event.KindCode, Part: 1, Content: address[:20]},
		event.Knowledge{ID: "a", Kind: event.KindCode, Part: 2, Content: address[20:]},
	)
	s.finds(password)
	for _, kind := range []string{event.KindKnowledge, event.KindTask, event.KindResult, event.KindCode} {
		if stored := fmt.Sprint(s.get(kind, "a")); strings.Contains(stored, password) {
			t.Errorf("stored: %s", stored)
		}
	}
}
