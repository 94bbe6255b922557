package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"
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
		"brief": `{"seq":4,"context":"<&>","prompt":"","keywords":[],"pinned":[],"hits":[],"places":[],"restored":[],"notice":"","missing":[],"omitted":[],"tokens":0,"degraded":false,"warnings":[]}`,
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

func TestACopyWithAHigherAttemptKeepsTheRest(t *testing.T) {
	task := mustDecode(t, DecodeTask, untidyTask)
	want := rawFields(t, task)
	again := task
	again.Attempt = 2
	wantEqual(t, rawFields(t, task), want)
	want["attempt"] = "2"
	wantEqual(t, rawFields(t, again), want)
	wantEqual(t, want["big"], "9007199254740993")
}

func TestATaskCanBeWrittenFromManyGoroutines(t *testing.T) {
	task := mustDecode(t, DecodeTask, untidyTask)
	var writers sync.WaitGroup
	for _, session := range []string{"a", "b", "c", "d"} {
		writers.Go(func() {
			own := task
			own.SessionID = session
			for _, written := range []json.Marshaler{own, Ready{Task: own}} {
				wantEqual(t, rawFields(t, written)["session_id"], `"`+session+`"`)
			}
		})
	}
	writers.Wait()
	wantEqual(t, task, mustDecode(t, DecodeTask, untidyTask))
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

// FuzzDecode holds the splitting of a body against encoding/json, and checks that what decodes can be written and read again.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		untidyTask, `{"all":true}`, `{"task_id":"t","output":{"a":["\u00e9",-1.5e+3]}}`,
		`{"kind":"segment","messages":["\ud83d\ude00\ud83d"],"time":"3 Mar 2026 1:02 pm +02","tags":"a,\\,b"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		o, malformed := readBody(data, taskNames)
		isObject := json.Valid(asUTF8(data)) && bytes.TrimSpace(asUTF8(data))[0] == '{'
		if (malformed == nil) != isObject && (malformed == nil || malformed.Code != codeOverLimit) {
			t.Fatalf("got %v, and encoding/json says valid = %v", malformed, isObject)
		}
		for _, m := range o.members {
			if text := ""; m.value.isString() && json.Unmarshal(m.value, &text) == nil && text != m.value.literal() {
				t.Fatalf("got %q, want %q", m.value.literal(), text)
			}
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
			wantEqual(t, mustDecode(t, DecodeTask, string(ready)).Subject, task.Subject)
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
