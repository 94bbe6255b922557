package inspector

import (
	"fmt"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestOneBoxFindsEverything(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("garden", pruning, event.Knowledge{ID: "old", Title: "Walrus care", Content: "Feed it clams"}, event.Knowledge{ID: "new", Content: "It left", Supersedes: []event.Key{{ID: "old"}}})
	b.brief("garden", event.Task{ID: "t5", Subject: "Paint the shed"})
	b.brief("kitchen", event.Task{ID: "secret", Subject: "Oil the hinges", Remember: new(false)})
	for n := range fewMatches + 1 {
		b.publish("kitchen", event.Knowledge{ID: fmt.Sprint("n", n), Content: fmt.Sprint("Recipe number ", n)})
	}

	b.get("/find?q=+ARD+").part("sessions").shows("garden").lacks("kitchen")
	b.get("/find?q=t5&session=kitchen").part("named").follow("its brief").shows("Paint the shed", "Briefed")
	b.get("/find?q=secret").part("named").shows("Oil the hinges", "ready")
	b.publish("kitchen", event.Knowledge{ID: "loose", Content: "The secret of t5 is salt"})
	b.get("/find?q=secret&session=kitchen").shows("salt").part("named").shows("Oil the hinges")
	b.get("/find?q=t5&session=kitchen").shows("salt").part("named").shows("Paint the shed")
	b.brief("garden", event.Task{ID: "gone", Subject: "Burn the leaves"})
	b.publish("garden", event.Forget{ID: "gone"})
	b.get("/find?q=gone").part("briefs").shows("Burn the leaves")
	b.get("/find?q=walrus").part("matches").shows("Walrus care", "superseded", "in place of old")
	b.get("/find?session=garden&q=roses").shows("In the session garden", "Pruning guide")
	b.get("/find?q=recipe").shows("These are the best 20").follow("Show more").shows("number 0", "number 20").lacks("These are the best")
	b.get("/find?q=zebra").shows("Searched 2 sessions", "No session, task or document")
}

func TestWordsAreMarkedAsTheIndexMatchesThem(t *testing.T) {
	for _, c := range []struct{ text, word, want string }{
		{"Pruned roses, a rose and prose", "roses", "Pruned [roses], a [rose] and prose"},
		{"결제를 확인하고 결과는 버립니다", "결제가", "[결제를] 확인하고 결과는 버립니다"},
		{"no match", "", "no match"},
	} {
		got := ""
		for _, s := range marked(c.text, []string{c.word}) {
			if got += s.Text; s.Mark != "" {
				got += "[" + s.Mark + "]"
			}
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
