package semantic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/semantic/embed/embedtest"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func sessionOf(e *Engine, kind string, texts ...string) *Session {
	s := e.Open("s", func(from uint32, _ int) ([]Passage, uint32, error) {
		return []Passage{{ID: from, Document: event.Key{Kind: kind}, Text: texts[from]}}, from + 1, nil
	})
	s.Update(uint32(len(texts)), nil)
	return s
}

func TestContrastLeavesOutWhatAllNeighboursShare(t *testing.T) {
	withSlowEngine(t, func(t *testing.T, e *Engine) {
		const project = "In the kanban board of the backlog tool: "
		texts := []string{project + "export columns", project + "export columns quickly"}
		for i := range 40 {
			texts = append(texts, fmt.Sprintf("%s item%d part%d", project, i, i))
		}
		found, err := sessionOf(e, event.KindResult, texts...).Nearest(t.Context(), texts[0], 100, nil)
		if err != nil {
			t.Fatal(err)
		}
		neighbours := found.Admitted(func(id uint32) bool { return id > 0 })
		if len(neighbours) != len(texts)-1 || neighbours[0].ID != 1 || neighbours[0].Contrast < 0.7 {
			t.Fatalf("got %v", neighbours)
		}
		for _, n := range neighbours[1:] {
			if n.Similarity < 0.8 || n.Contrast > 0.25 {
				t.Errorf("another ticket of the project is %+v", n)
			}
		}
	})
}

func TestALongTicketIsEmbeddedOnceInTheProcess(t *testing.T) {
	ticket := "Tune the queue\n\n" + strings.Repeat("It is slow. ", 100)
	for kind, want := range map[string]int{event.KindResult: 0, event.KindKnowledge: 1} {
		withSlowEngine(t, func(t *testing.T, e *Engine) {
			if _, err := sessionOf(e, kind, ticket+"Doubled the workers.").Nearest(t.Context(), ticket, 1, nil); err != nil {
				t.Fatal(err)
			}
			if model := e.config.Model.(*slowModel); model.Embedded("Tune") != 1+want || model.Embedded("Doubled") != want {
				t.Errorf("a %s: %d texts were embedded", kind, model.Embedded("Tune"))
			}
		})
	}

	provider := new(embedtest.Model)
	e := New(Config{Model: provider})
	defer e.Close()
	if _, err := sessionOf(e, event.KindResult, ticket+"Doubled the workers.").Nearest(t.Context(), ticket, 1, nil); err != nil || provider.Embedded("Doubled") != 1 {
		t.Errorf("a provider was not given the whole result: %v", err)
	}
}
