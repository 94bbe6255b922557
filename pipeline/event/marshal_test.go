package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
)

func rawFields(t *testing.T, v json.Marshaler) map[string]string {
	t.Helper()
	data, err := v.MarshalJSON()
	var raw map[string]json.RawMessage
	if err := errors.Join(err, json.Unmarshal(data, &raw)); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	fields := map[string]string{}
	for key, v := range raw {
		fields[key] = string(v)
	}
	return fields
}

const untidyTask = `{"id":7,"subject":"a < b\r\n` + "\xff" + `","dependsOn":"x","attempt":"soon","role":null,
	"auto_search":{"maxResults":"2"},"big":9007199254740993,"brief":{"old":1},"sessionId":"s"}`

func TestReadyIsTheTaskAsItCame(t *testing.T) {
	task := mustDecode(t, DecodeTask, untidyTask)
	wantEqual(t, rawFields(t, Ready{Task: task, Brief: Brief{Seq: 4, Context: "<&>"}}), map[string]string{
		"id": `7`, "subject": `"a < b\r\n` + "\uFFFD\"", "dependsOn": `"x"`, "attempt": `"soon"`, "role": `null`,
		"auto_search": `{"maxResults":"2"}`, "big": `9007199254740993`, "sessionId": `"s"`, "session_id": `"s"`,
		"brief": `{"seq":4,"context":"<&>","prompt":"","keywords":[],"pinned":[],"hits":[],"restored":[],"notice":"","missing":[],"omitted":[],"tokens":0,"degraded":false,"warnings":[]}`,
	})
}

func TestChangesReachTheWire(t *testing.T) {
	task := mustDecode(t, DecodeTask, untidyTask)
	task.Attempt, task.Subject, task.SessionID = 2, "", "other"
	task.DependsOn[0], *task.AutoSearch.MaxResults = "y", 9
	task.Extra = map[string]json.RawMessage{"new": []byte(`1`), "id": []byte(`"shadow"`)}
	wantEqual(t, rawFields(t, task), map[string]string{
		"id": `7`, "depends_on": `["y"]`, "attempt": `2`, "role": `null`,
		"auto_search": `{"max_results":9}`, "new": `1`, "session_id": `"other"`,
	})
}

func TestReadyRoundTrip(t *testing.T) {
	sent := Ready{Task: Task{ID: "t", Subject: "s", Extra: map[string]json.RawMessage{"n": []byte(`1e400`)}}, Brief: Brief{Seq: 3}}
	data, err := json.Marshal(sent)
	var got Ready
	if err := errors.Join(err, json.Unmarshal(data, &got)); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got.Brief.Seq, sent.Brief.Seq)
	wantEqual(t, rawFields(t, got.Task), map[string]string{"id": `"t"`, "subject": `"s"`, "n": `1e400`})
}

// FuzzDecode holds the scanner against encoding/json, and checks that what decodes can be written and read again.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		untidyTask, `{"all":true}`, `{"task_id":"t","output":{"a":["\u00e9",-1.5e+3]}}`,
		`{"kind":"segment","messages":["\ud83d\ude00\ud83d"],"time":"3 Mar 2026 1:02 pm +02","tags":"a,\\,b"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := scanner{data: asUTF8(data)}
		v := s.value(0)
		s.skipSpace()
		if valid := v != nil && s.at == len(s.data); valid != json.Valid(s.data) && !s.tooDeep {
			t.Fatalf("the scanner says valid = %v", valid)
		}
		if text := ""; v.isString() && json.Unmarshal(v, &text) == nil && text != v.literal() {
			t.Fatalf("got %q, want %q", v.literal(), text)
		}
		redecode(t, DecodeResult, data)
		redecode(t, DecodeKnowledge, data)
		redecode(t, DecodeForget, data)
		redecode(t, DecodeSearchRequest, data)
		redecode(t, DecodeLearningsRequest, data)
		if task, err := DecodeTask(data); err == nil {
			ready, err := Ready{Task: task}.MarshalJSON()
			if err != nil || !json.Valid(ready) || !utf8.Valid(ready) {
				t.Fatalf("%q: %v", ready, err)
			}
			wantEqual(t, mustDecode(t, DecodeTask, string(ready)).origin.decoded.Subject, task.Subject)
		}
	})
}

func redecode[T any](t *testing.T, decode func([]byte) (T, error), data []byte) {
	decoded, err := decode(data)
	if err != nil {
		if refusal, ok := errors.AsType[*Error](err); !ok || len(refusal.Message) > 500 {
			t.Fatalf("unfit error %q", err)
		}
		return
	}
	var out bytes.Buffer
	if err := plainjson.Append(&out, decoded); err != nil {
		t.Fatal(err)
	}
	mustDecode(t, decode, out.String())
}

func BenchmarkDecodeTask(b *testing.B) {
	body := []byte(`{"id":"t-1","subject":"Retry uploads","remember":false,"description":"` +
		strings.Repeat(`The upload stalls when the \"lease\" expires.\n`, 25) + `"}`)
	b.Run("DecodeTask", func(b *testing.B) {
		for b.Loop() {
			_, _ = DecodeTask(body)
		}
	})
	b.Run("encoding/json", func(b *testing.B) {
		type plain Task
		for b.Loop() {
			_ = json.Unmarshal(body, new(plain))
		}
	})
}
