package document

import (
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestDerivedIDs(t *testing.T) {
	note, turn := event.Knowledge{Title: "a", Content: "bc"}, event.Knowledge{Kind: event.KindMessage, Content: "yes"}
	for name, c := range map[string]struct {
		first, second event.Input
		same          bool
	}{
		"a repeated note":       {note, note, true},
		"a shifted title":       {note, event.Knowledge{Title: "ab", Content: "c"}, false},
		"a repeated turn":       {turn, turn, false},
		"a given id":            {event.Knowledge{ID: "x"}, event.Knowledge{ID: "x", Kind: event.KindKnowledge, Content: "new"}, true},
		"a task and its result": {event.Task{ID: "x"}, event.Result{TaskID: "x"}, false},
	} {
		first, _ := KeyOf(1, c.first)
		second, _ := KeyOf(2, c.second)
		if (first == second) != c.same {
			t.Errorf("%s: %v and %v", name, first, second)
		}
	}
	if key, ok := KeyOf(1, event.Forget{ID: "x"}); ok {
		t.Errorf("a forget makes %v", key)
	}
}
