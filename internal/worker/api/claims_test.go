package api

import (
	"net/http"
	"testing"
)

func TestATaskIsTakenAndFinishedOverHTTP(t *testing.T) {
	b := newBed(t, Config{})
	b.post("/v1/claims", `{"agent":"a"}`).is(204)
	b.post("/v1/claims", `{"agent":"a","queue":"x"}`).is(400, "code", "invalid_field")
	claim := func(id string) string {
		b.post(at+"tasks", `{"id":"`+id+`","subject":"Run"}`).is(202)
		return "/v1/claims/" + b.post("/v1/claims", `{"agent":"a","wait":"20s"}`).is(200, "task.id", id).body.Get("claim").Str
	}
	first := claim("first")
	b.send(http.MethodPost, first+"/heartbeat", nil, "Content-Type", "").is(200, "lease_seconds", "30")
	b.post(first+"/result", `{"claim":"another","value":{"page":"a<b"}}`).is(200, "final", "true")
	b.post(at+"get", `{"kind":"result","id":"first"}`).is(200, "value.page", "a<b")
	b.post(first+"/release", `{}`).is(409, "code", "lost")

	second := claim("second")
	b.post(at+"results", `{"task_id":"second","status":"cancelled"}`).is(202)
	b.post(second+"/result", `{}`).is(409, "code", "cancelled")
	b.post("/v1/claims/made-up/heartbeat", `{}`).is(400, "code", "invalid_claim")
}
