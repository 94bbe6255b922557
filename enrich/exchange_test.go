package enrich_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func chat(t *testing.T) *world {
	w := newWorld(t, event.Knowledge{Kind: "message", ID: "aside", Thread: "other", Content: "Lunch is at noon"})
	for i, said := range []string{"How often should " + topic + " retry?", "Too few.", "Seven. Eight trips the gateway.", "Keep the " + topic + " so."} {
		w.add(own,
			event.Knowledge{Kind: "message", ID: fmt.Sprint("u", i), Thread: "x", Role: "user", Content: said},
			event.Knowledge{Kind: "message", ID: fmt.Sprint("a", i), Thread: "x", Role: "assistant", Content: filler(i, 30) + ". " + filler(i+9, 200)})
	}
	return w
}

func TestAHitBringsItsExchangeOnceAndInOrder(t *testing.T) {
	brief := chat(t).brief(event.Task{Subject: topic, AutoSearch: event.Options{Sections: new(true)}})
	same(t, "hits", sorted(ids(brief.Hits)), "u0 u3")
	same(t, "blocks", strings.Count(brief.Context, "### "), 1)
	var said []string
	for _, message := range brief.Sections[0].Messages {
		if message.Role == "user" {
			said = append(said, strings.Fields(message.Content)[0])
			same(t, "places of "+message.Content, strings.Count(brief.Context, "user: "+message.Content), 1)
		}
	}
	same(t, "the user's turns", strings.Join(said, " "), "How Too Seven. Keep")
	same(t, "turns", len(brief.Hits[0].Turns), len(brief.Sections[0].Messages)-1)
	lacks(t, brief.Context, "Lunch")
}

func TestAnExchangeKeepsToTheBudgetAndTheExclusions(t *testing.T) {
	w := chat(t)
	for budget := 60; budget < 700; budget += 13 {
		brief := w.brief(event.Task{Subject: topic, AutoSearch: event.Options{TokenBudget: &budget, Exclude: []event.Key{{ID: "u1"}}}})
		if lacks(t, brief.Context, "Too few"); brief.Tokens > budget {
			t.Errorf("%d tokens in a budget of %d", brief.Tokens, budget)
		}
		if budget > 400 {
			holds(t, brief.Context, "Seven.")
		}
	}
}
