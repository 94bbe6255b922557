package event

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
)

const attributes = `"specversion":"1.0","id":"e-1","source":"/tracker","type":"example.ticket","subject":"SHOP-42"`

func wrapped(data string) string { return `{` + attributes + `,"data":` + data + `}` }

func encoded(t *testing.T, input any) string {
	t.Helper()
	body, err := json.Marshal(input)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func wantSameInEveryEnvelope[T any](t *testing.T, decode func([]byte) (T, error), plain string) {
	t.Helper()
	for _, body := range []string{
		wrapped(plain),
		utf16Bytes(byteOrderMark+wrapped(plain), false),
		`{"data":` + plain + `,"time":"2001-01-01T00:00:00Z","sessionid":"theirs","status":"sent","kind":"x",` + attributes + `}`,
		`{"SpecVersion":"1.0","Id":"e-1","Source":"/","Type":"x","Data":` + plain + `}`,
		`{` + attributes + `,"data":null,"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(plain)) + `"}`,
	} {
		wantEqual(t, mustDecode(t, decode, body), mustDecode(t, decode, plain))
	}
}

func TestAnInputIsTheDataOfItsEnvelope(t *testing.T) {
	wantSameInEveryEnvelope(t, DecodeTask, `{"id":"t","subject":"Run","data":{"id":7},"ticket":12345678901234567890}`)
	wantSameInEveryEnvelope(t, DecodeResult, `{"task_id":"t","error":"aborted"}`)
	wantSameInEveryEnvelope(t, DecodeKnowledge, `{"content":"Prune in March"}`)
	wantSameInEveryEnvelope(t, DecodeForget, `{"all":true,"reason":"asked"}`)
	wantSameInEveryEnvelope(t, func(body []byte) (Result, error) { return DecodeClaimResult(body, "t", 1) }, `{"error":"aborted"}`)
}

func TestATaskThatOnlyResemblesAnEnvelopeIsKeptWhole(t *testing.T) {
	for body, warnings := range map[string]int{
		`{"id":"e-1","subject":"Run","data":{"id":"t","subject":"Other"}}`:                         0,
		`{"id":"e-1","subject":"Run","source":"/","type":"x","data":{"id":"t","subject":"Other"}}`: 0,
		`{"id":"e-1","subject":"Run","specversion":"1.0"}`:                                         0,
		`{"id":"e-1","subject":"Run","specversion":"1.0","data":{"rows":3}}`:                       0,
		`{"id":"e-1","subject":"Run","specversion":"1.0","data":{"id":"t","subject":"Other"}}`:     1,
		wrapped(`{"rows":3}`):       1,
		wrapped(`"{\"id\":\"t\"}"`): 1,
		wrapped(`null`):             1,
	} {
		task := mustDecode(t, DecodeTask, body)
		var sent, written any
		if json.Unmarshal([]byte(body), &sent) != nil || json.Unmarshal([]byte(encoded(t, task)), &written) != nil || task.ID != "e-1" || len(task.Warnings) != warnings {
			t.Errorf("%s is read as %+v", body, task)
		}
		wantEqual(t, written, sent)
	}
	if !mustDecode(t, DecodeResult, `{`+attributes+`,"status":"failed","data":[1]}`).Failed() {
		t.Error("a result's own status is not read")
	}
}

func TestAnEnvelopeWithoutAUsableEventIsRefused(t *testing.T) {
	for _, c := range []struct {
		decode     func(string) error
		body, want string
	}{
		{errorOf(DecodeTask), wrapped(`{"subject":"Run"}`), "id is missing"},
		{errorOf(DecodeTask), wrapped(wrapped(`{"id":"t","subject":"Run"}`)), "only once"},
		{errorOf(DecodeTask), `{` + attributes + `,"data_base64":"eyJpZCI6InQiLCJzdWJq"}`, "not valid JSON"},
		{errorOf(DecodeResult), wrapped(`{"error":"aborted"}`), "task_id is missing"},
		{errorOf(DecodeResult), wrapped(`{"exit":1}`), "holds no field"},
		{errorOf(DecodeResult), wrapped(`"aborted"`), "holds no field"},
		{errorOf(DecodeResult), `{` + attributes + `}`, "holds no field"},
		{errorOf(DecodeResult), `{"specversion":"1.0","id":"t","data":{"error":"aborted"}}`, "no whole CloudEvent"},
		{errorOf(DecodeKnowledge), wrapped(`"Prune in March"`), "holds no field"},
		{errorOf(DecodeForget), wrapped(`{}`), "holds no field"},
		{errorOf(DecodeForget), wrapped(`{"all":true,"id":"k"}`), "both given"},
	} {
		if err := c.decode(c.body); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.body, err, c.want)
		}
	}
}

func TestATaskFromBeforeEnvelopesIsTheSameWhenPublishedAgain(t *testing.T) {
	task := mustDecode(t, Decoder{IgnoreEnvelopes: true}.Task, wrapped(`{"id":"t","subject":"Run"}`))
	task.Attempt = 2
	again := mustDecode(t, DecodeTask, encoded(t, task))
	wantEqual(t, []any{again.ID, again.Subject, again.Attempt, string(again.Extra["data"])}, []any{"e-1", "SHOP-42", 2, `{"id":"t","subject":"Run"}`})
}
