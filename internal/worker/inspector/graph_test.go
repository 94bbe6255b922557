package inspector

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestWaitingTasksShowWhatTheyWaitFor(t *testing.T) {
	b := newBed(t, Config{})
	b.brief("s", event.Task{ID: "dig", Subject: "Dig the bed"})
	b.publish("s", event.Task{ID: "plant", Subject: "Plant roses", DependsOn: []string{"dig", "buy"}, WaitForDependencies: event.Wait{Enabled: true}})

	session := b.get("/session?session=s")
	session.part("graph").shows("1 waiting", "1 no result yet", "1 not published")
	session.part("waiting").shows("buy · not published").follow("Plant roses").part("task").shows("It waits for", "dig")
	b.get("/waiting").shows("Plant roses", "dig · no result yet")
	b.get("/find?q=plant").part("named").shows("waiting").lacks("its brief")
	b.get("/find?q=roses").part("matches").shows("waiting")
	b.get("/find?q=dig").part("named").shows("its brief").lacks("waiting")
	b.get(pageOf("s", "plant")).onward().part("task").shows("waiting")
}

func TestADrawingHasNoOverlapAndRunsLeftToRight(t *testing.T) {
	for seed := range uint64(50) {
		random, tasks := rand.New(rand.NewPCG(seed, 0)), map[string]taskState{}
		count, cyclic := 2+random.IntN(2*maxNodes), seed%2 == 1
		for n := range count {
			task := event.GraphTask{ID: fmt.Sprint(n)}
			for range random.IntN(4) {
				if dependency := random.IntN(count); cyclic || dependency < n {
					task.DependsOn = append(task.DependsOn, fmt.Sprint(dependency))
				}
			}
			tasks[task.ID] = taskState{GraphTask: task}
		}
		d, at := draw(tasks, "1"), map[string]*node{}
		for _, n := range d.Nodes {
			for _, other := range at {
				if n.X == other.X && max(n.Y-other.Y, other.Y-n.Y) < nodeHeight {
					t.Fatalf("seed %d: %s covers %s", seed, n.ID, other.ID)
				}
			}
			if at[n.ID] = n; n.X < 0 || n.X+nodeWidth > d.Width || n.Y+nodeHeight > d.Height || len(at) > maxNodes {
				t.Fatalf("seed %d: %s is outside the drawing", seed, n.ID)
			}
		}
		for _, n := range d.Nodes {
			for _, id := range n.DependsOn {
				if from := at[id]; !cyclic && from != nil && from.X >= n.X {
					t.Fatalf("seed %d: %s is not left of %s", seed, id, n.ID)
				}
			}
		}
		if len(tasks["1"].DependsOn) > 0 && at["1"] == nil {
			t.Fatalf("seed %d: the focus is left out", seed)
		}
	}
}
