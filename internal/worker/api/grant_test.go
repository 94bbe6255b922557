package api

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/worker/gate"
)

const (
	key    = "correct-horse-battery"
	theirs = "/v1/sessions/s2/"
)

var withKey = []string{"Authorization", "Bearer " + key}

// token returns the header for some sessions, with spaces between, and some verbs.
func (b *bed) token(sessions string, verbs ...gate.Verb) []string {
	token, err := gate.Sign(key, gate.Grant{Sessions: strings.Fields(sessions), Allow: verbs}, time.Now().Add(time.Hour))
	if err != nil {
		b.t.Fatal(err)
	}
	return []string{"Authorization", "Bearer " + token}
}

// hold publishes a task in a queue of its own, and returns its claim.
func (b *bed) hold(session string) string {
	name := rand.Text()
	b.post("/v1/sessions/"+session+"/tasks", fmt.Sprintf(`{"id":%q,"subject":"Run","queue":%[1]q}`, name), withKey...).is(202)
	return b.post("/v1/claims", fmt.Sprintf(`{"agent":"a","wait":20,"queues":%q}`, name), withKey...).is(200).body.Get("claim").Str
}

func inEnvelope(data string) string {
	return `{"specversion":"1.0","id":"e","source":"/","type":"example","data":` + data + `}`
}

// rules says, apart from the code, what each route needs. It has a body with which the route succeeds.
var rules = map[string]struct {
	needs gate.Verb
	body  string
}{
	"sessions/{session}/tasks":     {gate.Write, task},
	"sessions/{session}/results":   {gate.Write, `{"task_id":"r"}`},
	"sessions/{session}/knowledge": {gate.Write, note},
	"sessions/{session}/forget":    {gate.Forget, `{"id":"old"}`},
	"sessions/{session}/enrich":    {gate.Read, task},
	"sessions/{session}/search":    {gate.Read, `{"query":"kanban"}`},
	"sessions/{session}/get":       {gate.Read, `{"id":"adr-7"}`},
	"sessions/{session}/learnings": {gate.Read, `{"keywords":["kanban"]}`},
	"sessions/{session}/list":      {gate.Read, `{"limit":5}`},
	"sessions/{session}/graph":     {gate.Read, `{"after":"a"}`},
	"sessions/{session}/task":      {gate.Read, ``},
	"claims":                       {gate.Claim, `{"agent":"a","session":"{session}"}`},
	"claims/{claim}/heartbeat":     {gate.Claim, `{}`},
	"claims/{claim}/result":        {gate.Claim, `{}`},
	"claims/{claim}/release":       {gate.Claim, `{}`},
	"status":                       {theKey, ``},
	"openapi.json":                 {anyToken, ``},
}

func TestNoRouteReachesBeyondAToken(t *testing.T) {
	b := newBed(t, Config{Token: key})
	document := b.get("/v1/openapi.json", withKey...).body
	for _, session := range []string{at, theirs} {
		b.post(session+"knowledge", note, withKey...).is(202)
		b.post(session+"tasks", task, withKey...).is(202)
	}
	inputs, err := b.Conn.SubscribeSync("acme.task.*.s2")
	if err != nil {
		t.Fatal(err)
	}
	theirClaim := b.hold("s2")
	for _, route := range routes {
		name := strings.TrimPrefix(route.path, Prefix)
		rule, hasRule := rules[name]
		if !hasRule {
			t.Fatalf("%s has no rule: say here what a token needs for it", route.path)
		}
		myClaim := b.hold("s")
		send := func(session, claim, body string, header []string) answer {
			t.Helper()
			fill := strings.NewReplacer("{session}", session, "{claim}", claim).Replace
			return b.send(route.method, fill(route.path)+"?id=t", strings.NewReader(fill(body)), header...)
		}
		send("s", myClaim, rule.body, nil).is(401, "code", "unauthorized")
		switch rule.needs {
		case theKey:
			send("s", myClaim, rule.body, b.token("*", gate.Verbs...)).is(403, "code", "forbidden")
			b.send(http.MethodHead, route.path, nil, b.token("*", gate.Verbs...)...).is(403)
			continue
		case anyToken:
			send("s", myClaim, rule.body, b.token("s")).is(200)
			continue
		}
		otherVerbs := slices.DeleteFunc(slices.Clone(gate.Verbs), func(verb gate.Verb) bool { return verb == rule.needs })
		send("s", myClaim, rule.body, b.token("s", otherVerbs...)).is(403, "code", "forbidden")
		for _, sessions := range []string{"s", "S2", "s2-*", "s22 t*"} {
			send("s2", theirClaim, rule.body, b.token(sessions, gate.Verbs...)).is(403, "code", "forbidden")
		}

		schema := resolve(document, document.Get("paths."+gjson.Escape(route.path)+".post.requestBody.content.application/json.schema"))
		with := func(fields string) string { return "{" + fields + "," + rule.body[1:] }
		if schema.Get("properties.scopes").Exists() {
			for _, scopes := range []string{
				`"scopes":["shared-mine","shared-pay"]`, `"SCOPES":"shared-mine, shared-pay"`, `"scopes":["shared-mine"],"scopes":[7," shared-\u0070ay"]`,
			} {
				send("s", myClaim, with(scopes), b.token("s shared-mine", gate.Verbs...)).is(403, "code", "forbidden")
			}
		}
		if strings.HasPrefix(name, "sessions") && rule.body != "" {
			send("s", myClaim, with(`"sessionId":"s2"`), b.token("s", gate.Verbs...)).is(400, "code", "session_mismatch")
		}
		if allowed := send("s", myClaim, rule.body, b.token("s", rule.needs)); allowed.status >= 300 {
			t.Errorf("%s with %s: %d %s", name, rule.needs, allowed.status, allowed.body.Raw)
		}
	}

	b.post("/v1/claims/"+theirClaim+"/heartbeat", `{}`, withKey...).is(200)
	var stored []string
	for msg, err := inputs.NextMsg(0); err == nil; msg, err = inputs.NextMsg(0) {
		if msg.Subject != "acme.task.ready.s2" {
			stored = append(stored, msg.Subject)
		}
	}
	if want := []string{"acme.task.created.s2", "acme.task.claim.s2"}; !slices.Equal(stored, want) {
		t.Errorf("the other session got %q, want only its held task", stored)
	}
}

func TestOnlyATokenThatTheKeySignedIsTaken(t *testing.T) {
	b := newBed(t, Config{Token: key})
	signed := func(method jwt.SigningMethod, secret any, change jwt.MapClaims) string {
		claims := jwt.MapClaims{"aud": "taskbrief", "exp": time.Now().Add(time.Hour).Unix(), "sessions": []string{"s"}, "allow": []string{"read"}}
		for name, value := range change {
			claims[name] = value
		}
		token, err := jwt.NewWithClaims(method, claims).SignedString(secret)
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	ours := func(change jwt.MapClaims) string { return signed(jwt.SigningMethodHS256, []byte(key), change) }
	good, wider := ours(nil), ours(jwt.MapClaims{"sessions": []string{"*"}})
	for token, code := range map[string]string{
		good:                            "",
		ours(jwt.MapClaims{"exp": 1}):   "token_expired",
		ours(jwt.MapClaims{"exp": nil}): "unauthorized",
		ours(jwt.MapClaims{"aud": "another service"}):                               "unauthorized",
		ours(jwt.MapClaims{"sessions": []string{}}):                                 "unauthorized",
		ours(jwt.MapClaims{"sessions": []string{"t"}, "Unlimited": true}):           "forbidden",
		signed(jwt.SigningMethodHS256, []byte("another key altogether"), nil):       "unauthorized",
		signed(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil):        "unauthorized",
		wider[:strings.LastIndex(wider, ".")] + good[strings.LastIndex(good, "."):]: "unauthorized",
		"": "unauthorized",
	} {
		if got := b.post(at+"list", `{}`, "Authorization", "Bearer "+token); got.body.Get("code").Str != code {
			t.Errorf("%s: got %s, want %q", token, got.body.Raw, code)
		}
	}
	b.get("/v1/nothing").is(401)
}

func TestATokenClaimsOnlyInItsSessions(t *testing.T) {
	b := newBed(t, Config{Token: key})
	for _, session := range []string{"other", "team-b", "team", "solo", "team-a", "team-b2", "solo2"} {
		// A claim passes over a session whose index is slow to build.
		b.post("/v1/sessions/"+session+"/tasks?wait=true", task, withKey...).is(200)
	}
	mine := b.token("team-* solo", gate.Claim)
	for _, body := range []string{`"sessions":["*"]`, `"sessions":["solo*"]`, `"Session":"other"`, `"sessions":["solo"],"session":"other"`} {
		b.post("/v1/claims", `{"agent":"a",`+body+`}`, mine...).is(403, "code", "forbidden")
	}
	b.post("/v1/claims", `{"agent":"a","sessions":[]}`, mine...).is(400, "code", "invalid_field")
	b.post("/v1/claims", `{"agent":"a","only_new":true}`, mine...).is(400, "code", "invalid_field")
	b.post("/v1/claims", `{"agent":"a","only_new":true}`, b.token("solo2", gate.Claim)...).is(204)

	b.post("/v1/claims", `{"agent":"a","sessions":["team-a*"],"wait":30}`, mine...).is(200, "task.session_id", "team-a")
	for _, session := range []string{"team-b", "solo", "team-b2"} {
		b.post("/v1/claims", `{"agent":"a","wait":30}`, mine...).is(200, "task.session_id", session)
	}
	waited := make(chan answer)
	go func() { waited <- b.post("/v1/claims", `{"agent":"a","wait":30}`, mine...) }()
	b.post("/v1/sessions/late/tasks", task, withKey...).is(202)
	b.post("/v1/sessions/team-c/tasks", task, withKey...).is(202)
	claim := "/v1/claims/" + (<-waited).is(200, "task.session_id", "team-c").body.Get("claim").Str
	b.post("/v1/claims", `{"agent":"a"}`, mine...).is(204)

	// The path's claim is the one that counts.
	other := b.post("/v1/claims", `{"agent":"b","wait":30}`, withKey...).is(200, "task.session_id", "other").body.Get("claim").Str
	b.post(claim+"/result", `{"session_id":"other"}`, mine...).is(400, "code", "session_mismatch")
	b.post(claim+"/result", `{"claim":"`+other+`","CLAIM":"`+other+`"}`, mine...).is(200)
	b.post("/v1/sessions/other/graph", `{}`, withKey...).is(200, "tasks.0.state", "running")
}

func TestNoBriefQuotesAScopeBeyondTheToken(t *testing.T) {
	b := newBed(t, Config{Token: key})
	b.post("/v1/sessions/shared-pay/knowledge", `{"id":"pay","content":"Salaries are in the walrus sheet.","pinned":true}`, withKey...).is(202)
	b.post("/v1/sessions/shared-style/knowledge", `{"id":"style","content":"Write plainly.","pinned":true}`, withKey...).is(202)
	const scoped = `{"id":"t","subject":"Run","scopes":["shared-pay","shared-style"]}`
	b.post(at+"tasks?wait=true", scoped, append(withKey, "Idempotency-Key", "k")...).is(200, "brief.pinned.#", "2")

	mine := b.token("s shared-style", gate.Verbs...)
	b.awaitBrief(at+"task?id=t", b.token("s shared-*", gate.Read)...).is(200, "brief.pinned.#", "2")
	b.get(at+"task?id=t", mine...).is(403, "code", "forbidden")
	b.post(at+"enrich", inEnvelope(scoped), mine...).is(403)
	b.post(at+"tasks", inEnvelope(scoped), mine...).is(403)
	b.post(at+"tasks?wait=true", scoped, append(mine, "Idempotency-Key", "k")...).is(403)
	b.post(at+"tasks?wait=true", `{"id":"t","subject":"Run"}`, append(mine, "Idempotency-Key", "k")...).is(422)
	b.post(at+"enrich", `{"id":"t","subject":"Run","scopes":["shared-*"]}`, mine...).is(403)

	claimed := b.post("/v1/claims", `{"agent":"a","wait":30}`, mine...).is(200, "task.brief.pinned.#.id", `["style"]`, "task.brief.warnings.0.code", "invalid_scope")
	claimed.is(200, "task.scopes", `["shared-style"]`, "task.session_id", "s")
	if strings.Contains(claimed.body.Raw, "walrus") {
		t.Errorf("the claim quotes the scope: %s", claimed.body.Raw)
	}
	// Another session's tasks were briefed with it.
	b.post("/v1/sessions/shared-style/forget?wait=true", `{"id":"style"}`, b.token("shared-style", gate.Verbs...)...).is(200, "briefed", "[]", "briefed_omitted", "1")
	b.post("/v1/sessions/shared-pay/forget?wait=true", `{"id":"pay"}`, b.token("*", gate.Verbs...)...).is(200, "briefed.0", "t")
}

func TestWritingIsNoWayToRead(t *testing.T) {
	b := newBed(t, Config{Token: key})
	b.post(theirs+"tasks?wait=true", task, append(withKey, "Idempotency-Key", "k")...).is(200, "brief.seq", "1")
	b.post(at+"tasks?wait=true", task, b.token("s", gate.Write)...).is(403, "code", "forbidden")
	b.post(at+"knowledge", note, b.token("s", gate.Write)...).is(202, "seq", "3")
	b.post(at+"tasks?wait=true", task, append(b.token("s", gate.Write, gate.Read), "Idempotency-Key", "k")...).is(200, "session_id", "s", "brief.seq", "4")
	b.post(at+"forget?wait=true", `{"id":"adr-7"}`, b.token("s", gate.Forget)...).is(200, "briefed", "[]", "briefed_omitted", "1")
}
