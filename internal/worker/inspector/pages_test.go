package inspector

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var (
	pruning = event.Knowledge{ID: "pruning", Title: "Pruning guide", Content: "Prune climbing roses in March, above an outward bud."}
	feeding = event.Knowledge{ID: "feeding", Title: "Feeding guide", Content: "Potash suits tomatoes, dahlias and roses alike."}
	prune   = event.Task{ID: "t-1", Subject: "Prune the climbing roses", AutoSearch: event.Options{MaxResults: new(1)}}
)

func TestABriefIsShownAsTheAgentGotIt(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", pruning, feeding, event.Result{TaskID: "t-0", Output: "Bought shears"})
	task := prune
	task.DependsOn, task.AutoSearch.TokenBudget = []string{"t-0", "t-late"}, new(1500)
	ready := b.brief("s", task)
	b.publish("s", event.Knowledge{ID: "later", Title: "Later advice", Content: "Do not prune climbing roses in their first year."})

	page := b.get("/").follow("Prune the climbing")
	page.part("context").shows(ready.Brief.Context).lacks("Later advice")
	page.part("prompt").shows(ready.Brief.Prompt)
	page.part("budget").shows(fmt.Sprintf("%d of 1,500 tokens", ready.Brief.Tokens))
	page.part("hits").shows("Pruning guide", fmt.Sprintf("%.0f%%", ready.Brief.Hits[0].Score*100), "climbing ").lacks("Later advice")
	page.part("misses").shows("replayed", "Feeding guide").lacks("Pruning guide", "Later advice")
	page.part("dependencies").shows("succeeded", "no result yet")
}

func TestABriefWithoutASearchSaysSo(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", pruning)
	b.brief("s", event.Task{ID: "t", Subject: prune.Subject, AutoSearch: event.Options{Enabled: new(false)}})
	page := b.get("/").follow(prune.Subject).shows("Search was off").lacks("Near misses")
	page.follow("Try other settings").part("hits").shows("Pruning guide")
}

func TestRecordedNearMissesAreThoseOfTheTime(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", pruning, feeding)
	task := prune
	task.AutoSearch.Explain = new(true)
	b.brief("s", task)
	b.publish("s", event.Knowledge{ID: "later", Title: "Later advice", Content: "Roses need water."})

	misses := b.get("/").follow("Prune the climbing").part("misses").shows("Feeding guide").lacks("replayed", "Later advice")
	misses.follow("Feeding guide").part("uses").shows("No retained brief")
}

func TestTryingATaskStoresNothing(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", pruning, feeding, event.Result{TaskID: "t-0", Output: "Bought shears"})
	task := prune
	task.DependsOn = []string{"t-0"}
	b.brief("s", task)
	stream := must(journal.Find(t.Context(), b.Conn, "acme"))
	before := must(stream.Tail(t.Context()))

	link := b.get("/").follow("Prune the climbing").link("Try other settings")
	b.get(link).part("hits").shows("Pruning guide").lacks("Feeding guide")
	form := url.Values{"session": {"s"}, "subject": {task.Subject}, "min_percent": {" 0.001 "}, "max_results": {""}, "exclude_tags": {"it's, old"}}
	sent := b.send(http.MethodPost, link, form)
	if got, want := sent.Header().Get("Location"), link+"&min_score=0.00001&max_results=&exclude_tags=it%27s%2C+old"; got != want {
		t.Errorf("the try is at %q, want %q", got, want)
	}
	page := sent.onward().shows("Bought shears", `--min-score 0.00001 --exclude-tags 'it'\''s,old'`, "min_score 0.001%")
	page.part("hits").shows("Feeding guide", "new")
	long := url.Values{"session": {"s"}, "description": {strings.Repeat("Prune climbing roses. ", 500)}, "min_score": {"0"}, "why": {"pruning"}}
	b.send(http.MethodPost, "/try", long).is(http.StatusOK).shows("too long for an address", "It is in this brief")
	b.send(http.MethodPost, "/try", form).onward().shows("Feeding guide").lacks("Bought shears")

	for field, values := range map[string][]string{"min_score": {"2", "NaN", "0,5"}, "max_results": {"-1", "x"}, "since": {"soon"}, "session": {"", "a.b", "*", "mistyped"}, "subject": {" "}} {
		for _, value := range values {
			form := url.Values{"session": {"s"}, "subject": {"Roses"}, field: {value}}
			if page := b.send(http.MethodPost, "/try", form).onward(); !strings.Contains(page.html, `role="alert"`) {
				t.Errorf("%s=%q is taken", field, value)
			}
		}
	}
	if after := must(stream.Tail(t.Context())); after != before {
		t.Errorf("the stream went from %v to %v", before, after)
	}
}

func TestTheJSONOfATryGivesTheSameHits(t *testing.T) {
	b := newBedOf(t, Config{}, pipeline.Config{Brief: enrich.Config{Defaults: event.Options{Enabled: new(false)}}})
	b.publish("s", feeding)
	b.publish("shared-x", pruning)
	page := b.get(address("/try", "session", "s", "subject", prune.Subject, "scopes", "shared-x"))
	page.part("hits").shows("Pruning guide")
	_, offered, _ := strings.Cut(page.part("keep-json").text(), "{")
	offered, _, _ = strings.Cut(offered, "Copy")
	task := must(event.DecodeTask(fmt.Appendf(nil, `{"id":"t","subject":%q,%s`, prune.Subject, offered)))
	if hits := b.brief("s", task).Brief.Hits; len(hits) == 0 || hits[0].ID != pruning.ID {
		t.Errorf("%s gives %+v", offered, hits)
	}
}

func TestATasksSecretsAreOnNoPage(t *testing.T) {
	const secret = "password=hunter2hunter2"
	b := newBed(t, Config{})
	b.brief("s", event.Task{ID: "t", Subject: "Log in with " + secret, Description: secret, Context: []event.ContextDocument{{Content: secret}}, DependsOn: []string{"d"}})
	must(b.client.Claim(t.Context(), event.ClaimRequest{Agent: "mole", Wait: event.Duration(event.MaxClaimWait)}))
	claim := must(must(journal.Find(t.Context(), b.Conn, "acme")).Last(t.Context(), "acme.task.claim.s"))
	for _, path := range []string{
		"/", "/session?session=s", pageOf("s", "t"), address("/brief", "seq", claim.Seq), b.get(pageOf("s", "t")).link("Try other"),
		"/document?session=s&kind=task&id=t", "/find?q=t",
	} {
		if page := b.get(path).shows("Log in with", "REDACTED"); strings.Contains(page.html, "hunter2") {
			t.Errorf("%s has the secret: %s", path, page.html)
		}
	}
}

func TestADocumentListsTheTasksThatGotIt(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("shared-garden", pruning)
	b.publish("own", pruning, event.Result{TaskID: "t-0", Output: "Bought shears"})
	b.brief("own", event.Task{ID: "a", Subject: "Prune our climbing roses", DependsOn: []string{"t-0"}})
	b.brief("guest", event.Task{ID: "b", Subject: "Prune their climbing roses", Scopes: []string{"shared-garden"}})
	b.brief("own", event.Task{ID: "c", Subject: "Paint the shed"})

	b.get("/document?session=own&id=pruning").shows(pruning.Content).part("uses").shows("Prune our", "hit").lacks("Prune their", "shed")
	b.get("/").follow("Prune their").follow("Pruning guide").part("uses").shows("Prune their").lacks("Prune our")
	b.get("/document?session=own&kind=result&id=t-0").part("uses").shows("Prune our", "dependency")

	b.publish("own", event.Forget{ID: "pruning"})
	b.get("/document?session=own&id=pruning").shows("It was forgotten just now", "Prune our").lacks(pruning.Content)
}

func TestListsArePagedAndKeepToTheirNamespace(t *testing.T) {
	b := newBed(t, Config{})
	testbed.StartWorker(t, testbed.Connect(t, b.URL), pipeline.Config{})
	must(must(client.New(b.Conn, client.Config{})).Brief(t.Context(), "elsewhere", event.Task{ID: "x", Subject: "Another tenant"}))
	for n := range tasksPerPage + 1 {
		b.brief(fmt.Sprintf("s%02d", n), event.Task{ID: "t", Subject: fmt.Sprintf("Job %02d", n)})
	}

	first := b.get("/").lacks("Another tenant", "elsewhere")
	first.part("tasks").shows("Job 25", "Job 01").lacks("Job 00").follow("Older").part("tasks").shows("Job 00", "Newest").lacks("Job 01", "Older")
	b.get("/?tasks-before=1").shows("no older briefs")
	first.part("sessions").lacks("s25").follow("More").part("sessions").shows("s25").lacks("s24")
	first.part("sessions").follow("s03").shows("Job 03").lacks("Job 04")
}

func TestRejectionsAreListedAndCounted(t *testing.T) {
	b := newBed(t, Config{})
	b.get("/").shows("Nothing is wrong", "publisher --nats "+b.URL+" --namespace acme task --session demo")
	must(b.Conn.Request("acme.task.ready.s", []byte("not a worker's"), testbed.Patience))
	must(b.Conn.Request("acme.task.created", []byte(`{"session_id":"s","id":"t-9","note":"password=hunter2hunter2"}`), testbed.Patience))
	testbed.Eventually(t, func() error {
		if charts := b.get("/", "X-Refresh", "1").part("health"); !strings.Contains(charts.text(), "rejected 1 input") {
			return fmt.Errorf("no rejection in %s", charts.text())
		}
		return nil
	})
	b.get("/session?session=s").shows("holds no briefs").part("rejections").shows("t-9").follow("subject and").shows(`"note"`).lacks("hunter2")
}

func TestOddNamesAndMarkupStayText(t *testing.T) {
	const session, markup = "a/b?c#d%2F&+<i", `../"'><script>x</script>`
	b := newBed(t, Config{})
	b.publish(session, event.Knowledge{ID: markup + "?#%", Title: "Walrus " + markup, Content: "Walrus tusks " + markup})
	b.brief(session, event.Task{ID: markup, Subject: "Count walrus tusks " + markup, Description: markup})

	page := b.get("/")
	for _, link := range []string{"a/b?c", "Count walrus", "Walrus ", "Count walrus", "Try other settings"} {
		if page = page.follow(link).shows(markup); strings.Contains(page.html, "<script>") {
			t.Errorf("markup came through after %q", link)
		}
	}
}

func TestBadAddressesSayWhatIsWrong(t *testing.T) {
	b := newBed(t, Config{})
	b.publish("s", pruning)
	for path, status := range map[string]int{
		"/brief": 400, "/brief?seq=x": 400, "/brief?seq=1": 404, "/brief?seq=999": 404, "/try?brief=1": 404,
		"/session": 400, "/session?session=*": 400, "/session?session=a.>": 400, "/session?session=a%20b": 400, "/session?session=%zz": 400,
		"/document?session=s": 400, "/document?session=s&kind=x&id=1": 400, "/?tasks-before=-1": 400,
		"/session?session=S": 404, "/document?session=s&id=prunin": 404, "/nowhere": 404, "/brief?session=s&task=x": 404,
		"/rejection": 400, "/rejection?seq=1": 404, "/document?session=s&id=pruning&seq=x": 400, "/document?session=s&id=pruning&part=9": 404,
	} {
		b.get(path).is(status).shows("cannot be shown")
	}
	b.send(http.MethodPost, "/try", url.Values{"subject": {strings.Repeat("x", maxFormBytes)}}).is(400).shows("too large")
	b.get("/session?session=s%20").is(200)
	b.send(http.MethodDelete, "/document?session=s&id=pruning", nil).is(405)
	b.get("/assets/..%2Ftemplates%2Flayout.html").is(400)

	_ = b.Worker.Stop()
	b.get("/").is(200).shows("holds no briefs", "No worker answers").lacks("Nothing is wrong", "Publish a task")
	b.get("/session?session=s").is(200).shows("No worker answers").lacks("Publish a task")
	b.get("/document?session=s&id=pruning").is(503).shows("No worker answers")
}
