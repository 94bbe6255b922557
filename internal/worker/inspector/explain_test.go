package inspector

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief"
	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// history writes random events to the session s and the scope shared-x.
type history struct {
	*bed
	*rand.Rand
	tasks int
	// said has, for the address of each brief, what explain said of it at the time.
	said map[string]event.Brief
}

const (
	notes = 9
	// askedOfEach keeps the test quick, since each question is a replay.
	askedOfEach = 5
)

var (
	vocabulary = strings.Fields("invoice webhook receipt refund ledger gateway retry timeout schema migration cursor cache")
	noteKinds  = []string{event.KindKnowledge, event.KindKnowledge, event.KindKnowledge, event.KindSegment, event.KindMessage, event.KindCode}
)

func (h *history) sometimes(oneIn int) bool { return h.IntN(oneIn) == 0 }

func (h *history) words(count int) string {
	var words []string
	for range count {
		words = append(words, vocabulary[h.IntN(len(vocabulary))])
	}
	return strings.Join(words, " ")
}

func (h *history) ids() (ids []string) {
	for n := range notes {
		ids = append(ids, fmt.Sprint("note-", n))
	}
	for n := range 4 {
		ids = append(ids, fmt.Sprint("job-", n))
	}
	return ids
}

func (h *history) change() {
	session := []string{"s", "s", "shared-x"}[h.IntN(3)]
	n := h.IntN(notes)
	note := event.Knowledge{ID: fmt.Sprint("note-", n), Kind: noteKinds[n%len(noteKinds)], Content: h.words(3 + h.IntN(30))}
	switch h.IntN(12) {
	case 0:
		h.publish(session, event.Forget{ID: note.ID})
		return
	case 1, 2:
		h.publish("s", event.Result{TaskID: fmt.Sprint("job-", h.IntN(4)), Output: h.words(12), Status: []string{"", "failed"}[h.IntN(2)]})
		return
	case 3:
		note.Content = "The invoice webhook sends a receipt after each refund."
	case 4:
		note.Supersedes = []event.Key{{ID: fmt.Sprint("note-", (n+1)%notes)}}
	case 5:
		note.Pinned = true
	case 6:
		note.Expires = time.Unix(1, 0)
	case 7:
		note.Part = 1
	}
	if h.sometimes(4) {
		note.Tags = []string{"old"}
	}
	h.publish(session, note)
}

func (h *history) task() event.Task {
	h.tasks++
	task := event.Task{ID: fmt.Sprint("job-", h.IntN(4)), Subject: h.words(2 + h.IntN(4)), Attempt: h.tasks, Queue: fmt.Sprint("q", h.tasks)}
	o := &task.AutoSearch
	o.MinScore = new([]float64{0, 0.05, 0.3}[h.IntN(3)])
	for _, set := range []func(){
		func() { task.Scopes = []string{"shared-x"} },
		func() { task.Scopes = []string{"shared-x"} },
		func() { task.DependsOn = []string{fmt.Sprint("job-", h.IntN(4))} },
		func() { o.MaxResults = new(h.IntN(3)) },
		func() { o.TokenBudget = new(60 + h.IntN(300)) },
		func() { o.ExcludeTags = []string{"old"} },
		func() { o.Kinds = []string{event.KindKnowledge} },
		func() { o.Enabled = new(!h.sometimes(3)) },
	} {
		if h.sometimes(3) {
			set()
		}
	}
	return task
}

// explainNow asks the worker what it says of every document, before the log moves on.
func (h *history) explainNow(task event.Task, given event.Brief, kind string) {
	for _, id := range h.ids() {
		task.AutoSearch.WhyNot = append(task.AutoSearch.WhyNot, event.Key{ID: id})
	}
	var explained event.Ready
	reply := must(h.Conn.Request("acme.brief.enrich.s", must(json.Marshal(task)), testbed.Patience))
	if err := json.Unmarshal(reply.Data, &explained); err != nil || kind == "ready" && explained.Brief.Context != given.Context {
		h.t.Fatalf("explain gives another brief: %s", reply.Data)
	}
	record := must(must(journal.Find(h.t.Context(), h.Conn, "acme")).Last(h.t.Context(), "acme.task."+kind+".s"))
	h.said[address("/brief", "seq", record.Seq)] = explained.Brief
}

func (h *history) step() {
	for range 1 + h.IntN(5) {
		h.change()
	}
	task := h.task()
	h.explainNow(task, h.brief("s", task).Brief, "ready")
	if h.sometimes(3) {
		h.publish("s", event.Knowledge{ID: "note-0", Content: h.words(8)})
		claim := must(h.client.Claim(h.t.Context(), event.ClaimRequest{Agent: "mole", Queues: []string{task.Queue}, Wait: event.Duration(event.MaxClaimWait)}))
		h.explainNow(task, claim.Task.Brief, "claim")
	}
}

// reasonsIn lists what a brief under why_not says of the documents with an id.
func reasonsIn(brief event.Brief, id string) map[string]event.Dropped {
	said := map[string]event.Dropped{}
	note := func(hit event.Hit, reason string) {
		if name := hit.Scope + " " + hit.Kind; hit.ID == id && said[name].Reason == "" {
			said[name] = event.Dropped{Hit: hit, Reason: reason}
		}
	}
	for _, hit := range slices.Concat(brief.Pinned, brief.Hits, brief.Restored, brief.Results) {
		note(hit, reasonHeld)
	}
	for _, hit := range brief.Hits {
		for _, turn := range hit.Turns {
			note(event.Hit{ID: turn, Kind: event.KindMessage, Scope: hit.Scope}, reasonHeld)
		}
	}
	for _, miss := range brief.Dropped {
		note(miss.Hit, miss.Reason)
	}
	if slices.Contains(brief.Missing, id) {
		note(event.Hit{ID: id, Kind: event.KindResult}, reasonNoResult)
	}
	return said
}

func TestEachAnswerIsWhatExplainSaidAtTheTime(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{bed: newBedOf(t, Config{}, pipeline.Config{Lease: time.Hour}), Rand: rand.New(rand.NewPCG(seed, 29)), said: map[string]event.Brief{}}
			for range 12 {
				h.step()
			}
			seen := map[string]bool{}
			ids := h.ids()
			for _, page := range slices.Sorted(maps.Keys(h.said)) {
				for _, n := range h.Perm(len(ids))[:askedOfEach] {
					h.compare(page, ids[n], reasonsIn(h.said[page], ids[n]), seen)
				}
			}
			if len(seen) < 6 {
				t.Errorf("the history has too few reasons to show much: %v", seen)
			}
		})
	}
}

func (h *history) compare(page, id string, said map[string]event.Dropped, seen map[string]bool) {
	whole := h.get(page+"&why="+id).is(http.StatusOK).lacks("cannot show", "Not known")
	if len(said) == 0 && strings.Contains(whole.part("why").text(), "Stored later") {
		seen[reasonLater] = true
	}
	rows := map[string]string{}
	for _, html := range strings.Split(whole.part("why").html, "<li>")[1:] {
		text := visit{html: html}.text()
		before, _, isAbout := strings.Cut(text, " · "+id)
		name := " " + before[strings.LastIndexAny(before, " \n")+1:]
		if strings.Contains(text, "from shared-x") || strings.Contains(html, "session=shared-x") {
			name = "shared-x" + name
		}
		if isAbout {
			rows[name] = text
		}
		if isAbout && said[name].Reason == "" && !strings.Contains(text, "Stored later") {
			h.t.Errorf("%s, %s: explain did not know %q, but the page says: %s", page, id, name, strings.Fields(text))
		}
	}
	for name, then := range said {
		seen[then.Reason] = true
		text, isShown := rows[name]
		if result := said[" result"].Reason; !isShown && name == " task" && rows[" result"] != "" && (then.Reason == reasonHasResult || then.Reason == result) {
			continue
		}
		isScored := then.Score > 0 && !slices.Contains([]string{viaPinned, viaDependency, viaAttempt}, then.Via)
		if !strings.Contains(text, hitRow{Reason: then.Reason}.Why()) || isScored && !strings.Contains(text, fmt.Sprint(percent(then.Score), "%")) {
			h.t.Errorf("%s, %s: explain said %s at %.3f of %q, but the page says: %s", page, id, then.Reason, then.Score, name, strings.Fields(text))
		}
	}
}

func TestABriefThatSawPastItsTaskIsReplayedAsItWas(t *testing.T) {
	b := newBed(t, Config{})
	_ = b.Worker.Stop()
	b.publish("s", prune, feeding, pruning)
	// This is the brief of a worker that had indexed both notes by the time that it came to the task.
	memory := must(taskbrief.Open("", taskbrief.WithBriefs(enrich.Config{Deadline: testbed.Patience})))
	defer memory.Close()
	if err := memory.Add(t.Context(), "s", prune, feeding, pruning); err != nil {
		t.Fatal(err)
	}
	ready := event.Ready{Task: prune, Brief: must(memory.Brief(t.Context(), "s", prune))}
	ready.Brief.Seq = 1
	ready.Brief.Context = "" // it has the dates
	b.publish("s", event.Knowledge{ID: "unseen", Content: "Prune the climbing roses, and prune them again"})
	must(b.Conn.Request("acme.task.ready.s", must(json.Marshal(ready)), testbed.Patience))
	page := b.get("/brief?seq=5").lacks("cannot show")
	page.part("hits").shows("Log-odds")
	page.part("misses").shows("Feeding guide").lacks("unseen")
}

func TestATaskThatWaitedIsReplayedAsOfItsRelease(t *testing.T) {
	b := newBed(t, Config{})
	task := prune
	task.DependsOn = []string{"shears"}
	task.WaitForDependencies = event.Wait{Enabled: true}
	b.publish("s", task, pruning, feeding, event.Result{TaskID: "shears", Output: "Bought"})
	b.eventually(pageOf("s", task.ID), "Briefed")
	b.publish("s", event.Forget{ID: "feeding"})
	b.get(pageOf("s", task.ID)+"&why=feeding").lacks("cannot show").part("why").shows("Feeding guide", "min_score", "forgotten since")
}

func TestAReplaySaysWhatErasureAndPruningHaveTaken(t *testing.T) {
	b := newBed(t, Config{})
	stream := must(journal.Find(t.Context(), b.Conn, "acme"))
	old := event.Knowledge{ID: "old", Title: "Old guide", Content: pruning.Content}
	b.publish("s", old, event.Knowledge{ID: "heir", Content: "Hands off", Supersedes: []event.Key{{ID: "old"}}})
	b.brief("s", event.Task{ID: "t", Subject: prune.Subject, AutoSearch: event.Options{Exclude: []event.Key{{ID: "heir"}}}})
	b.get(pageOf("s", "t") + "&why=old").part("why").shows("Superseded").lacks("Not known")
	b.publish("s", event.Forget{ID: "heir", Erase: true})
	b.get(pageOf("s", "t") + "&why=old").shows("has been erased since").lacks("Hands off").part("why").shows("Not known for sure")

	file := event.Knowledge{ID: "roses.md", Kind: event.KindContext, Source: event.SourceSync, Content: pruning.Content}
	b.publish("repo", file, feeding)
	held := b.brief("repo", prune).Brief.Hits[0]
	file.Content = "Nothing"
	b.publish("repo", file)
	if err := stream.Delete(t.Context(), held.Seq); err != nil {
		t.Fatal(err)
	}
	b.get(pageOf("repo", prune.ID) + "&why=feeding").shows("has been pruned").part("why").shows("Not known for sure")
	b.get(pageOf("repo", prune.ID) + "&why=roses.md").part("why").shows(reasons[reasonHeld]).lacks("Not known")
}

func TestALongLogIsReplayedOnlyOnDemandAndLeavesNoFiles(t *testing.T) {
	b := newBed(t, Config{})
	for range 3 {
		must(b.Conn.Request("acme.task.knowledge.s", []byte(strings.Repeat(" ", unasked.bytes/3)), testbed.Patience))
	}
	b.publish("s", pruning, feeding)
	b.brief("s", prune)
	page := b.get(pageOf("s", prune.ID)).shows("more than 2 MiB", "Not known without a replay").lacks("Log-odds")
	page.follow("Replay it").shows("Log-odds", "Feeding guide").lacks("Not replayed")
	if left := must(os.ReadDir(b.replays)); len(left) > 0 {
		t.Errorf("the replay left %v", left)
	}
}

func TestAFileThatIsOnlyAPlaceIsShownAsOne(t *testing.T) {
	b := newBed(t, Config{})
	for n := range 5 {
		b.publish("s", event.Knowledge{Kind: event.KindCode, ID: fmt.Sprintf("ice/<b>%d.go", n), Content: "func calveGlacier() {\n\tmelt()\n}\n"})
	}
	brief := b.brief("s", event.Task{ID: "t", Subject: "calveGlacier melts too fast", Queue: "q", AutoSearch: event.Options{MinScore: new(0.01)}}).Brief
	at := slices.IndexFunc(brief.Places, func(place event.Place) bool {
		return !slices.ContainsFunc(brief.Hits, func(hit event.Hit) bool { return hit.ID == place.Path })
	})
	if at < 0 || len(brief.Hits) == 0 {
		t.Fatalf("want a file that is quoted, and one that is not: %s", brief.Context)
	}
	path := brief.Places[at].Path
	must(b.client.Claim(t.Context(), event.ClaimRequest{Agent: "mole", Queues: []string{"q"}, Wait: event.Duration(event.MaxClaimWait)}))
	stream := must(journal.Find(t.Context(), b.Conn, "acme"))
	const mark = "Named as a place"
	for _, kind := range []string{"ready", "claim"} {
		seq := must(stream.Last(t.Context(), "acme.task."+kind+".s")).Seq
		page := b.get(address("/brief", "seq", seq, "why", path)).lacks("cannot show")
		page.part("places").shows("calveGlacier", path, "lines 1–3")
		page.part("hits").lacks(path)
		page.part("why").shows(mark).lacks("Stored later", reasons[reasonHeld])
		b.get(address("/brief", "seq", seq, "why", brief.Hits[0].ID)).part("why").shows(reasons[reasonHeld]).lacks(mark)
	}
	b.get(address("/document", "session", "s", "kind", event.KindCode, "id", path)).part("uses").shows("place").lacks("hit")
	b.publish("s", event.Forget{ID: path})
	b.eventually(pageOf("s", "t"), "forgotten since").part("places").shows("forgotten since")
}
