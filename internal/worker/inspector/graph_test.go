package inspector

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestWaitingTasksShowWhatTheyWaitFor(t *testing.T) {
	b := newBed(t, Config{})
	b.brief("s", event.Task{ID: "dig", Subject: "Dig the bed"})
	b.publish("s", event.Task{ID: "plant", Subject: "Plant roses", DependsOn: []string{"dig", "buy"}, WaitForDependencies: event.Wait{Enabled: true}})

	session := b.get("/session?session=s")
	session.part("graph").shows("1 waiting", "1 ready", "1 not published")
	session.part("waiting").shows("buy · not published").follow("Plant roses").part("task").shows("It waits for", "dig")
	b.get("/waiting").shows("Plant roses", "dig · ready")
	b.get("/find?q=plant").part("named").shows("waiting").lacks("its brief")
	b.get("/find?q=roses").part("matches").shows("waiting")
	b.get("/find?q=dig").part("named").shows("its brief").lacks("waiting")
	b.get(pageOf("s", "plant")).onward().part("task").shows("waiting")
	b.get(pageOf("s", "plant")+"&why=dig").is(http.StatusNotFound).shows("has no brief", "waiting")
	b.publish("s", event.Knowledge{ID: "old", Kind: event.KindTask, Source: event.SourceImport, Title: "Sow"})
	b.get(pageOf("s", "old")+"&why=dig").is(http.StatusNotFound).shows("has no brief", "imported")

	for n := range waitingPerList {
		b.publish("s", event.Task{ID: fmt.Sprint("a-", n), Subject: "Wait", DependsOn: []string{"dig"}, WaitForDependencies: event.Wait{Enabled: true}})
	}
	b.brief("s", event.Task{ID: "after", Subject: "After them all"})
	b.get("/waiting").lacks("Plant roses").follow("More waiting").part("waiting").shows("Plant roses").lacks("a-1")
}

func TestATaskHasOneWordForItsStateAndSaysWhy(t *testing.T) {
	b := newBed(t, Config{})
	must(b.Conn.Request("acme.task.created.s", []byte(`{"id":"broken"}`), testbed.Patience))
	b.brief("s", event.Task{ID: "dig", Subject: "Dig the bed"})
	b.publish("s", event.Result{TaskID: "dig", Status: event.StatusSkipped, Error: "The ground is frozen"})
	b.brief("s", event.Task{ID: "plant", Subject: "Plant roses", DependsOn: []string{"dig", "broken"}, WaitForDependencies: event.Wait{Enabled: true}})
	b.eventually("/session?session=s", "1 rejected")

	session := b.get("/session?session=s&kind=result").lacks("failed", "blocked", "not published")
	session.part("failures").shows("Dig the bed skipped", "The ground is frozen").follow("broken").shows(`{"id":"broken"}`)
	session.part("documents").shows("skipped")
	b.get(pageOf("s", "plant")).part("dependencies").shows("skipped", "ended the wait").lacks("failed", "blocked")
	b.get("/document?session=s&kind=result&id=dig").shows("skipped").lacks("failed")
	b.get("/find?q=dig").part("named").shows("skipped").lacks("failed")
	b.get("/find?q=broken").part("rejections").shows("subject")
}

func TestADeadShardHoldsUpOnlyItsOwnSessions(t *testing.T) {
	b := newBedOf(t, Config{}, pipeline.Config{Shard: 1, Shards: 2})
	second := testbed.StartWorker(t, testbed.Connect(t, b.URL), pipeline.Config{Namespace: "acme", Shard: 2, Shards: 2})
	if err := second.Stop(); err != nil {
		t.Fatal(err)
	}
	sessions := map[int][]string{}
	for n := range 60 {
		id := fmt.Sprint("s", n)
		sessions[subject.ShardOf(id, 2)] = append(sessions[subject.ShardOf(id, 2)], id)
	}
	for _, id := range sessions[2][:18] {
		b.publish(id, event.Task{ID: "stuck", Subject: "Stuck"})
	}
	must(b.Conn.Request("acme.task.created", fmt.Appendf(nil, `{"id":"bare","subject":"Stuck","session_id":%q}`, sessions[2][0]), testbed.Patience))
	live := slices.Max(sessions[1])
	for n := range 40 {
		b.brief(live, event.Task{ID: fmt.Sprint("job-", n), Subject: "Job"})
	}
	b.eventually("/", " 19 inputs")
	b.eventually("/find?q=job-7", "With this id").shows("could not be searched")
}

func TestClaimsShowOnEveryPageThatTheyBearOn(t *testing.T) {
	b := newBed(t, Config{})
	b.brief("s", event.Task{ID: "edge", Subject: "Edge the rose bed once it is dug", Queue: "later", DependsOn: []string{"dig"}})
	b.brief("s", event.Task{ID: "dig", Subject: "Dig the rose bed", Queue: "garden", Scopes: []string{"shared-tips"}})
	b.brief("s", event.Task{ID: "mow", Subject: "Mow the lawn", Queue: "garden"})
	// Only the brief that is made for the claim can hold these.
	b.publish("s", event.Knowledge{ID: "cable", Content: "A cable runs under the rose bed, so dig it by hand."})
	b.publish("shared-tips", event.Knowledge{ID: "gloves", Content: "Wear gloves.", Pinned: true})
	must(b.client.Claim(t.Context(), event.ClaimRequest{Agent: "mole", Queues: []string{"garden"}, Wait: event.Duration(event.MaxClaimWait)}))

	overview := b.get("/").shows("Nothing is wrong")
	overview.part("sessions").lacks("garden", "created")
	queues := overview.part("queues").shows("garden", "1 ready", "1 running", "The oldest became ready just now", "1 claimed", "claimed by mole")
	queues.follow("dig").part("task").shows("running", "mole claimed it just now, from the queue garden")
	b.get("/session?session=s").part("graph").shows("1 running", "(running on mole)")
	b.get("/document?session=s&id=cable").part("uses").shows("claimed by mole", "hit", "current version").follow("dig").
		shows("Dig the rose bed", "claim of mole").lacks("cannot show").part("context").shows("dig it by hand", "Wear gloves")
	queues.follow("dig").part("task").shows("the claim's brief")
	b.get("/document?session=shared-tips&id=gloves").part("uses").shows("s · claimed by mole", "pinned")
	b.get(pageOf("s", "dig") + "&why=cable").onward().shows("claim of mole").part("why").shows("It is in this brief")
	b.get(pageOf("s", "mow") + "&why=cable").onward().lacks("claim of mole").part("why").shows("Stored later")
	b.get(pageOf("s", "dig") + "&why=edge").onward().part("why").shows("It depends on this task")
	b.publish("s", event.Result{TaskID: "dig", Output: "Dug"})
	b.get(pageOf("s", "dig")).onward().shows("claim of mole")
	b.brief("s", event.Task{ID: "dig", Subject: "Dig the rose bed again", Queue: "garden"})
	b.get(pageOf("s", "dig")).onward().shows("Dig the rose bed again").lacks("claim of mole")

	stream := must(journal.Find(t.Context(), b.Conn, "acme"))
	for _, filter := range []string{"acme.task.claim.s", "acme.task.queue.>"} {
		seq := must(stream.Last(t.Context(), filter)).Seq
		if strings.Contains(filter, "queue") {
			b.get(fmt.Sprint("/brief?seq=", seq)).is(http.StatusNotFound)
		}
		b.get(fmt.Sprint("/rejection?seq=", seq)).is(http.StatusNotFound)
		b.get(fmt.Sprint("/document?session=s&id=cable&seq=", seq)).is(http.StatusOK).shows("cannot be shown")
	}
}

func TestAQueueWithoutAgentsIsAWarning(t *testing.T) {
	old := time.Now().Add(-2 * longSilence)
	queues := []event.QueueStatus{
		{Name: "dead", Ready: 1, Oldest: old}, {Name: "busy", Ready: 9, Running: 1, Oldest: old},
		{Name: "new", Ready: 1, Oldest: time.Now()}, {Name: "empty"},
	}
	warnings := warningsOf(overviewPage{Status: event.Status{Queues: queues}})
	if len(warnings) != 1 || !strings.Contains(warnings[0].Text, `the queue "dead", where`) {
		t.Errorf("got %+v", warnings)
	}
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
