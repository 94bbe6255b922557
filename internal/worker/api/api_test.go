package api

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
)

const (
	at   = "/v1/sessions/s/"
	note = `{"id":"adr-7","content":"The kanban board state is cached in localStorage."}`
	task = `{"id":"t","subject":"Cache the kanban board state","ticket":12345678901234567890}`
)

// bed is the API on a real listener, before a real server and worker.
type bed struct {
	*testbed.Bed
	t   *testing.T
	url string
}

func newBed(t *testing.T, config Config) *bed {
	started := testbed.Start(t, pipeline.Config{Namespace: "acme"})
	config.Conn, config.Namespace, config.Wait = started.Conn, "acme", cmp.Or(config.Wait, testbed.Patience)
	handler, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &bed{started, t, server.URL}
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   gjson.Result
}

func (b *bed) post(path, body string, headers ...string) answer {
	return b.send(http.MethodPost, path, strings.NewReader(body), headers...)
}

func (b *bed) get(path string, headers ...string) answer {
	return b.send(http.MethodGet, path, nil, headers...)
}

func (b *bed) send(method, path string, body io.Reader, headers ...string) answer {
	request, _ := http.NewRequestWithContext(b.t.Context(), method, b.url+path, body)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		b.t.Error(err)
		return answer{t: b.t}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return answer{b.t, response.StatusCode, response.Header, gjson.ParseBytes(text)}
}

// is checks the status, and pairs of a path in the body and its value.
func (a answer) is(status int, fields ...string) answer {
	a.t.Helper()
	ok := a.status == status && (status < 400 || a.header.Get("Content-Type") == "application/problem+json")
	for pair := range slices.Chunk(fields, 2) {
		ok = ok && a.body.Get(pair[0]).String() == pair[1]
	}
	if !ok {
		a.t.Errorf("got %d %.500s, want %d with %q", a.status, a.body.Raw, status, fields)
	}
	return a
}

func TestEveryRoute(t *testing.T) {
	b := newBed(t, Config{})
	b.post(at+"knowledge", note, "Idempotency-Key", "k").is(202, "seq", "1", "duplicate", "false")
	b.post(at+"knowledge", note, "Idempotency-Key", "k").is(202, "seq", "1", "duplicate", "true")
	b.post("/v1/sessions/other/knowledge", note, "Idempotency-Key", "k").is(202, "seq", "2")
	for range 2 {
		b.post(at+"tasks?wait=true", task, "Idempotency-Key", "k").is(200, "brief.seq", "3", "brief.hits.0.id", "adr-7", "ticket", "12345678901234567890")
	}
	b.post(at+"results", `{"task_id":"t","output":"Cached."}`).is(202)
	b.post(at+"enrich", task).is(200, "brief.seq", "0", "brief.hits.0.id", "adr-7")
	b.post(at+"search", `{"query":"localStorage"}`).is(200, "hits.0.id", "adr-7")
	b.post(at+"get", `{"kind":"result","id":"t"}`).is(200, "content", "Cached.")
	b.post(at+"learnings", `{}`).is(200, "hits.#", "0")
	b.post(at+"list", `{"source":"sync"}`).is(200, "documents.#", "0")
	b.post(at+"list", ``).is(200, "documents.#", "3")
	b.post(at+"graph", ``).is(200, "tasks.0.state", "succeeded")
	b.get("/v1/status?limit=1").is(200, "sessions.#", "1", "workers.#", "1")
	b.post(at+"forget", `{"id":"adr-7"}`).is(202)
	b.post(at+"get", `{"id":"adr-7"}`).is(404, "code", "not_found")

	b.post(at+"knowledge", `{"id":"long","content":"`+strings.Repeat("Many words. ", 100_000)+`"}`).is(202)
	b.post(at+"get", `{"id":"long"}`).is(200, "parts", "2")
}

func TestAKeyStoresOneBody(t *testing.T) {
	b := newBed(t, Config{})
	large := func(end string) string {
		return `{"id":"long","content":"` + strings.Repeat("Many words. ", 100_000) + end + `"}`
	}
	for key, c := range map[string]struct{ path, first, other string }{
		"erasure":           {"forget", `{"id":"a","erase":true}`, `{"id":"b","erase":true}`},
		"task":              {"tasks", task, `{"id":"t2","subject":"Run"}`},
		"wait":              {"tasks?wait=true", task, `{"id":"t2","subject":"Run"}`},
		"small, then large": {"knowledge", `{"id":"long","content":"Few"}`, large("")},
		"large, then small": {"knowledge", large(""), `{"id":"long","content":"Few"}`},
		"another last part": {"knowledge", large("one"), large("two")},
	} {
		first := b.post(at+c.path, c.first, "Idempotency-Key", key)
		b.post(at+c.path, c.other, "Idempotency-Key", key).is(422, "code", "key_reused")
		b.post(at+c.path, " "+c.first, "Idempotency-Key", `"`+key+`"`).
			is(first.status, "seq", first.body.Get("seq").Raw, "brief.seq", first.body.Get("brief.seq").Raw)
	}
	b.post(at+"graph", ``).is(200, "tasks.#", "1")

	b.post(at+"knowledge", `{"id":"short","content":"Few"}`, "Idempotency-Key", `a"b`).is(202)
	b.post(at+"knowledge", strings.Replace(large(""), "long", "short", 1), "Idempotency-Key", `"a\"b"`).is(422)
	b.post(at+"get", `{"id":"short"}`).is(200, "content", "Few")
}

func TestARetryDoesNotBringBackWhatWasErased(t *testing.T) {
	b := newBed(t, Config{})
	reports, err := b.Conn.SubscribeSync("acme.task.forgotten.s")
	if err != nil {
		t.Fatal(err)
	}
	b.post(at+"knowledge", note, "Idempotency-Key", "k").is(202)
	b.post(at+"forget", `{"id":"adr-7","erase":true}`).is(202)
	if _, err := reports.NextMsg(testbed.Patience); err != nil {
		t.Fatal(err)
	}
	b.post(at+"knowledge", note, "Idempotency-Key", "k").is(202, "duplicate", "true")
	b.post(at+"get", `{"id":"adr-7"}`).is(404)
}

func TestGetImpliesHead(t *testing.T) {
	b := newBed(t, Config{})
	b.send(http.MethodHead, "/v1/status", nil).is(200)
	b.send(http.MethodHead, at+"tasks", nil).is(405)
	if allowed := b.post("/v1/status", `{}`).is(405).header.Get("Allow"); allowed != "GET, HEAD" {
		t.Errorf("Allow is %q", allowed)
	}
}

func TestAnIgnoredFieldIsNamedInTheReceipt(t *testing.T) {
	b := newBed(t, Config{})
	b.post(at+"knowledge", `{"id":"k","content":"Deploys are frozen.","expires":"friday"}`).is(202, "warnings.0.code", "ignored_field")
	b.post(at+"results", `{"task_id":"t","final":"maybe"}`).is(202, "warnings.0.message", `final is "maybe": use true or false`)
	b.post(at+"get", `{"id":"k"}`).is(200, "content", "Deploys are frozen.")
}

func TestWhatIsRefusedIsNotStored(t *testing.T) {
	b := newBed(t, Config{})
	b.post(at+"tasks", `{"subject":"no id"}`).is(400, "code", "missing_field", "status", "400", "title", "Bad Request")
	b.post(at+"results", `{"task_id":`).is(400, "code", "invalid_json")
	b.post(at+"search", `{}`).is(400, "code", "missing_field")
	b.post(at+"search", `{"query":"x","session_id":"other"}`).is(400, "code", "session_mismatch")
	b.post(at+"forget", `{"all":true,"session_id":"other"}`).is(400, "code", "session_mismatch")
	for _, session := range []string{"a.b", "%2A", "%3E", "a%20b", "a%0D%0A"} {
		b.post("/v1/sessions/"+session+"/search", `{"query":"x"}`).is(400, "code", "invalid_session")
	}
	b.post(at+"tasks?wait=soon", task).is(400, "code", "invalid_field")
	b.post(at+"knowledge?wait=true", note).is(400, "code", "invalid_field")
	b.get("/v1/status?limit=many").is(400, "code", "invalid_field")
	b.get(at+"tasks").is(405, "code", "wrong_method")
	b.get("/v1/nothing").is(404, "code", "unknown_route")

	b.post(at+"results", `{"task_id":"t","output":"`+strings.Repeat("x", 2<<20)+`"}`).is(413, "code", "too_large")
	unannounced := io.MultiReader(strings.NewReader(strings.Repeat(" ", maxBodyBytes+1)))
	b.send(http.MethodPost, at+"knowledge", unannounced).is(413, "code", "too_large")
	b.post(at+"knowledge", note).is(202, "seq", "1")
}

func TestOtherSitesAndStrangersAreKeptOut(t *testing.T) {
	open := newBed(t, Config{Hosts: []string{"briefs.example"}})
	for _, kind := range []string{"", "text/plain", "application/x-www-form-urlencoded", "text/plain; a=application/json"} {
		open.post(at+"forget", `{"all":true}`, "Content-Type", kind).is(415, "code", "not_json")
	}
	for _, header := range [][]string{{"Origin", "https://other.example"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Host", "briefs.example"}} {
		open.post(at+"forget", `{"all":true}`, header...).is(403)
		open.get("/v1/status", header...).is(403)
	}
	open.post(at+"knowledge", note, "Host", "localhost:1").is(202, "seq", "1")

	const token = "correct-horse-battery"
	guarded := newBed(t, Config{Token: token, Hosts: []string{"briefs.example"}})
	guarded.get("/v1/openapi.json").is(401, "code", "unauthorized")
	guarded.post(at+"knowledge", note, "Authorization", "Bearer wrong").is(401)
	guarded.post(at+"knowledge", note, "Authorization", "Bearer "+token, "Host", "other.example").is(403, "code", "unknown_host")
	guarded.post(at+"knowledge", note, "Authorization", "Bearer "+token, "Host", "briefs.example").is(202, "seq", "1")
}

func TestWaitingIsBounded(t *testing.T) {
	b := newBed(t, Config{MaxWaiting: 1})
	if err := b.Worker.Stop(); err != nil {
		t.Fatal(err)
	}
	published, err := b.Conn.SubscribeSync("acme.task.created.s")
	if err != nil {
		t.Fatal(err)
	}
	first := make(chan answer)
	go func() { first <- b.post(at+"tasks?wait=true", task) }()
	if _, err := published.NextMsg(testbed.Patience); err != nil {
		t.Fatal(err)
	}
	if busy := b.post(at+"tasks?wait=true", task).is(429, "code", "busy"); busy.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	b.post(at+"knowledge", note).is(202, "seq", "2")
	b.post(at+"search", `{"query":"x"}`).is(503, "code", "unavailable")
	testbed.StartWorker(t, testbed.Connect(t, b.URL), pipeline.Config{Namespace: "acme"})
	(<-first).is(200, "brief.seq", "1")
}

func TestAWaitThatRunsOutSaysThatTheTaskIsStored(t *testing.T) {
	b := newBed(t, Config{Wait: 20 * time.Millisecond})
	if err := b.Worker.Stop(); err != nil {
		t.Fatal(err)
	}
	b.post(at+"tasks?wait=true", task).is(504, "code", "wait_timeout", "seq", "1")
	b.post(at+"tasks", task).is(202, "seq", "2")
}

func TestAnInputMayBeACloudEvent(t *testing.T) {
	b := newBed(t, Config{})
	post := func(path, data string) answer {
		return b.post(path, `{"sessionid":"theirs",`+inEnvelope(data)[1:], "Content-Type", "application/cloudevents+json; charset=utf-8")
	}
	post(at+"knowledge", note).is(202)
	post(at+"enrich", task).is(200, "id", "t", "brief.hits.0.id", "adr-7", "specversion", "")
	post(at+"tasks?wait=true", task).is(200, "id", "t", "ticket", "12345678901234567890", "specversion", "")
	claim := b.post("/v1/claims", `{"agent":"a","wait":30}`).is(200).body.Get("claim").Str
	post("/v1/claims/"+claim+"/result", `{"error":"aborted"}`).is(200)
	post(at+"results", `{"task_id":"u","error":"aborted"}`).is(202)
	b.post(at+"graph", ``).is(200, "tasks.#.state", `["failed","failed"]`)
	post(at+"forget?wait=true", `{"id":"adr-7"}`).is(200, "briefed.0", "t")

	post(at+"results", `{"exit":1}`).is(400, "code", "invalid_field")
	post(at+"list", `{}`).is(415, "code", "not_json")
	b.post(at+"tasks", "["+inEnvelope(task)+"]", "Content-Type", "application/cloudevents-batch+json").is(415)
}
