package event

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

func utf16Bytes(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func mustDecode[T any](t *testing.T, decode func([]byte) (T, error), body string) T {
	t.Helper()
	decoded, err := decode([]byte(body))
	if err != nil {
		t.Fatalf("%q: %v", body, err)
	}
	return decoded
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestUntidyTasksEqualTheCleanOne(t *testing.T) {
	const clean = `{"id":"7","subject":"Café 😀","description":"a\nb","role":"context_fill","context":[{"content":"c"}],
		"depends_on":["3"],"attempt":2,"remember":false,"auto_search":{"max_results":3,"preset":"high_recall","kinds":["tool_result","code"]}}`
	want := Task{
		ID: "7", Subject: "Café 😀", Description: "a\nb", Role: "context_fill", Context: []ContextDocument{{Content: "c"}},
		DependsOn: []string{"3"}, Attempt: 2, Remember: new(false),
		AutoSearch: Options{MaxResults: new(3), Preset: "high_recall", Kinds: []string{KindToolResult, KindCode}},
	}
	for name, body := range map[string]string{
		"clean":           clean,
		"mark":            byteOrderMark + clean + "\r\n",
		"UTF-16LE":        utf16Bytes(byteOrderMark+clean, false),
		"UTF-16BE":        utf16Bytes(byteOrderMark+clean, true),
		"unmarked UTF-16": utf16Bytes(clean, false),
		"duplicate keys":  `{"id":"old","dependsOn":["x"],` + clean[1:len(clean)-1] + `,"ID":"other","attempt":null}`,
		"loose": `{"ID":7,"Subject":"Cafe\u0301 \ud83d\ude00","description":"a\r\nb","role":"Context-Fill","context":"c","scopes":null,
			"dependsOn":3.0,"attempt":" 2","remember":"False","recent":"","autoSearch":{"maxResults":"3.0","minScore":null,"preset":"HighRecall","kinds":"toolResult, CODE"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			got := mustDecode(t, DecodeTask, body)
			got.body = nil
			wantEqual(t, got, want)
		})
	}
}

func TestUnusableOptionalFieldCostsOneWarning(t *testing.T) {
	for field, want := range map[string]string{
		`"attempt":"soon"`:                                   "attempt",
		`"attempt":-1`:                                       "attempt",
		`"role":"wizard"`:                                    "context_fill",
		`"description":{}`:                                   "description is an object",
		`"depends_on":["a",{},[]]`:                           "depends_on item 2",
		`"scopes":["private"]`:                               "shared-",
		`"context":[{"url":"x"}]`:                            "context item 1",
		`"auto_search":[]`:                                   "auto_search is a list",
		`"auto_search":{"min_score":"NaN"}`:                  "auto_search.min_score",
		`"auto_search":{"min_score":30}`:                     "from 0 to 1",
		`"auto_search":{"max_result":1}`:                     "max_results",
		`"auto_search":{"exclude":[{"id":[]}]}`:              "auto_search.exclude item 1",
		`"recent":[` + strings.Repeat("1,", maxItems) + `1]`: "more than 10000",
	} {
		task := mustDecode(t, DecodeTask, `{"id":"t","subject":"s",`+field+`}`)
		if len(task.Warnings) != 1 || !strings.Contains(task.Warnings[0].Message, want) {
			t.Errorf("%.60s: got %v, want one warning with %q", field, task.Warnings, want)
		}
	}
}

func errorOf[T any](decode func([]byte) (T, error)) func(string) error {
	return func(body string) error {
		_, err := decode([]byte(body))
		return err
	}
}

func TestRefusals(t *testing.T) {
	task, result, knowledge, forget := errorOf(DecodeTask), errorOf(DecodeResult), errorOf(DecodeKnowledge), errorOf(DecodeForget)
	for _, c := range []struct {
		decode                  func(string) error
		body, code, message, id string
	}{
		{task, ``, codeInvalidJSON, "empty", ""},
		{task, `[]`, codeInvalidJSON, "not a JSON object", ""},
		{task, `{"id":"t","subject":"s`, codeInvalidJSON, "byte 22", "t"},
		{task, `{"id":"t","subject":"s"}{}`, codeInvalidJSON, "after top-level", "t"},
		{task, `{"subject":"s"}`, codeMissingField, "id", ""},
		{task, `{"id":true,"subject":"s"}`, codeInvalidField, "id", ""},
		{task, `{"id":"` + strings.Repeat("x", 1025) + `","subject":"s"}`, codeInvalidField, "1024", ""},
		{task, `{"id":"t","subject":" \n"}`, codeMissingField, "subject", "t"},
		{task, `{"id":"t","subject":["s"]}`, codeInvalidField, "subject is a list", "t"},
		{task, `{"id":"t","subject":"s","session_id":{}}`, codeInvalidField, "session_id", "t"},
		{task, `{"id":"t","x":` + strings.Repeat("[", 1<<20), codeOverLimit, "256", "t"},
		{result, `{"output":"o"}`, codeMissingField, "task_id", ""},
		{result, `{"id":1,"attempt":1.5}`, codeInvalidField, "attempt", "1"},
		{knowledge, `{"id":"k"}`, codeMissingField, "content", "k"},
		{knowledge, `{"kind":"result","content":"c"}`, codeInvalidField, "tool_result", ""},
		{knowledge, `{"content":"c","time":"01/02/2026"}`, codeInvalidField, "2026-02-01 or 2026-01-02", ""},
		{knowledge, `{"kind":"segment","messages":[{"role":{}}]}`, codeInvalidField, `messages item 1 has a "role"`, ""},
		{errorOf(DecodeSearchRequest), `{}`, codeMissingField, "query", ""},
		{errorOf(DecodeGetRequest), `{"id":"k","kind":"x"}`, codeInvalidField, "kind", "k"},
		{errorOf(DecodeLearningsRequest), `{"keywords":{}}`, codeInvalidField, "keywords", ""},
		{errorOf(DecodeStatusRequest), `{"limit":"x"}`, codeInvalidField, "limit", ""},

		{forget, `{}`, codeMissingField, "id", ""},
		{forget, `{"id":" ","all":"false"}`, codeMissingField, "id", ""},
		{forget, `{"kind":"code"}`, codeMissingField, "id", ""},
		{forget, `{"all":"maybe"}`, codeInvalidField, "all", ""},
		{forget, `{"all":true,"id":"k"}`, codeInvalidField, "both", "k"},
		{forget, `{"all":true,"id":""}`, codeInvalidField, "both", ""},
		{forget, `{"all":true,"kind":"code"}`, codeInvalidField, "both", ""},
		{forget, `{"all":true,"before":"2026-01-01"}`, codeInvalidField, "before", ""},
		{forget, `{"all":true,"session":"other"}`, codeInvalidField, "session", ""},
		{forget, `{"all":false,"ALL":true,"all":true}`, codeInvalidField, "twice", ""},
		{forget, `{"all":true,"session_id":["a"]}`, codeInvalidField, "session_id", ""},
		{forget, `{"all":true`, codeInvalidJSON, "JSON", ""},
		{forget, `{"id":"k","kind":"notes"}`, codeInvalidField, "kind", "k"},
		{forget, `{"id":"k","type":"code"}`, codeInvalidField, "type", "k"},
		{forget, `{"id":"k","kind":"code","part":2}`, codeInvalidField, "part", "k"},
		{forget, `{"id":"k","erase":"later"}`, codeInvalidField, "erase", "k"},
	} {
		got, ok := errors.AsType[*Error](c.decode(c.body))
		if !ok || got.Code != c.code || got.ID != c.id || !strings.Contains(got.Message, c.message) || len(got.Message) > 200 {
			t.Errorf("%.60s: got %+v, want %s with %q and id %q", c.body, got, c.code, c.message, c.id)
		}
	}
}

func TestDecodeOtherInputs(t *testing.T) {
	wantEqual(t, mustDecode(t, DecodeResult, `{"id":12345678901234567890,"output":{"a b": [1, "\uc778\"<"]},"error":{}}`),
		Result{TaskID: "12345678901234567890", Output: `{"a b":[1,"인\"<"]}`})
	wantEqual(t, mustDecode(t, DecodeResult, `{"id":"row","taskId":"t","status":false,"error":"bad `+"\xff"+`"}`),
		Result{TaskID: "t", Status: "failure", Error: "bad \uFFFD"})
	wantEqual(t, mustDecode(t, DecodeKnowledge, `{"kind":"Segment","tags":"a, b,a","messages":["hi",{"role":"USER","content":[{"type":"text","text":"yo"}]}]}`),
		Knowledge{Kind: KindSegment, Tags: []string{"a", "b"}, Messages: []Message{{Content: "hi"}, {Role: "user", Content: "yo"}}})
	wantEqual(t, mustDecode(t, DecodeKnowledge, `{"id":"e\u0301\r\n","part":"2","content":"\n"}`),
		Knowledge{ID: "é", Kind: KindKnowledge, Part: 2, Content: "\n"})
	wantEqual(t, mustDecode(t, DecodeForget, `{"id":null,"kind":null,"all":"true","reason":"asked"}`), Forget{All: true, unknown: `,"reason":"asked"`})
	wantEqual(t, mustDecode(t, DecodeForget, `{"id":"k","sentAt":5}`), Forget{ID: "k", unknown: `,"sentAt":5`})
	wantEqual(t, mustDecode(t, DecodeKnowledge, `{"kind":"code","path":"a/b.go","content":"x"}`), Knowledge{ID: "a/b.go", Kind: KindCode, Content: "x"})
	wantEqual(t, mustDecode(t, DecodeKnowledge, `{"path":["a"],"content":"x"}`), Knowledge{Kind: KindKnowledge, Content: "x"})
	wantEqual(t, mustDecode(t, DecodeForget, `{"id":5,"kind":"Code","all":false,"owner":"x"}`), Forget{ID: "5", Kind: KindCode, unknown: `,"owner":"x"`})
	wantEqual(t, mustDecode(t, DecodeSearchRequest, `{"query":"q","minScore":0,"scopes":"shared-a"}`),
		SearchRequest{Query: "q", Scopes: []string{"shared-a"}, Options: Options{MinScore: new(0.0)}})
	wantEqual(t, mustDecode(t, DecodeLearningsRequest, `{"keywords":"react hooks, css"}`).Keywords, []string{"react", "hooks", "css"})
}

func TestTimeSpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-03-14T00:00:00Z": {"2026-03-14", "2026/3/14", "20260314", "14.03.2026", "3/14/2026", "14/03/2026", "14-Mar-2026",
			"March 14th, 2026", "Saturday, 14 March 2026", "2026年3月14日", "2026년 3월 14일", "2026-03-14 12:00 AM"},
		"2026-03-14T15:04:00Z": {"2026-03-14T15:04:00Z", "2026-03-14t15:04:00z", "2026-03-14 15:04", "2026-03-14T15:04:00", "2026-03-14 20:34:00+0530",
			"2026-03-14 10:04:00-05", "2026-03-14 15:04:00 UTC", "2026-03-14 16:04:00 +0100 CET", "Sat, 14 Mar 2026 15:04:00 GMT",
			"Sat Mar 14 15:04:00 2026", "Sat Mar 14 2026 16:04:00 GMT+0100 (Central European Time)",
			"Mar 14, 2026 at 3:04\u202fPM", "20260314T150400Z", "1773500640", "1773500640000", "1773500640000000000"},
		"2026-03-14T15:04:00.25Z": {"2026-03-14 15:04:00,250", "1773500640.25"},
		"2026-02-01T00:00:00Z":    {"01.02.2026"},
		"":                        {"01/02/2026", "1-2-2026 10:00", "14/03/26", "2026-02-30", "2026-03-14 25:00", "2026-03-14 10:00 CST", "46095", "20260314150400", "NaN", "yesterday"},
	} {
		for _, spelling := range spellings {
			got, err := ParseTime("time", spelling)
			if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("%q: got %v, %v, want %q", spelling, got, err, want)
			}
		}
	}
}

func TestATimeKeepsItsWritersOffset(t *testing.T) {
	for spelling, want := range map[string]string{
		"2026-03-05T08:10:00+09:00":  "2026-03-05T08:10:00+09:00",
		"5 Mar 2026 11:30 pm -0330":  "2026-03-05T23:30:00-03:30",
		"20260305T081000+0900":       "2026-03-05T08:10:00+09:00",
		"2026-03-05T08:10:00+00:00":  "2026-03-05T08:10:00Z",
		"2026-03-05 08:10 +30":       "2026-03-04T02:10:00Z",
		"9999-12-31 23:59:60 +02:00": "9999-12-31T22:00:00Z",
	} {
		if got, err := ParseTime("time", spelling); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%q: got %v, %v, want %q", spelling, got, err, want)
		}
	}
}

func TestAResultsDetailsAreReadWhereTheyCanBeUsed(t *testing.T) {
	got := mustDecode(t, DecodeResult, `{"task_id":"t","description":"d","time":"2025-11-03","files":["a, b.go",{},"c.go","c.go"],"tags":"x, y"}`)
	wantEqual(t, got, Result{
		TaskID: "t", Description: "d", Time: time.Date(2025, 11, 3, 0, 0, 0, 0, time.UTC),
		Files: []string{"a, b.go", "c.go"}, Tags: []string{"x", "y"},
		Warnings: []Warning{{Code: codeIgnoredField, Message: "files item 2 is an object: use a string"}},
	})
}

func TestAnUnusableDetailCostsOneWarningAndNotTheEvent(t *testing.T) {
	for _, shape := range []string{`{"by":"me"}`, `[[1],{"kind":"x","id":1}]`, `"` + strings.Repeat("x", 5000) + `"`, `[{}]`, `[true]`} {
		for _, field := range []string{"pinned", "supersedes", "expires", "time", "files", "tags", "final"} {
			got := mustDecode(t, DecodeResult, `{"task_id":"t","`+field+`":`+shape+`}`)
			wantWarning(t, got, field)
			wantEqual(t, got, Result{TaskID: "t", Warnings: got.Warnings})
		}
		for _, field := range []string{"pinned", "supersedes", "expires", "source", "hash", "tool_calls"} {
			got := mustDecode(t, DecodeKnowledge, `{"kind":"message","content":"c","`+field+`":`+shape+`}`)
			wantWarning(t, got, field)
			wantEqual(t, got, Knowledge{Kind: KindMessage, Content: "c", Warnings: got.Warnings})
		}
		wantWarning(t, mustDecode(t, DecodeTask, `{"id":"t","subject":"s","tags":`+shape+`}`), "tags")
	}
	wantWarning(t, mustDecode(t, DecodeResult, `{"task_id":"t","description":{}}`), "description")
	wantWarning(t, mustDecode(t, DecodeKnowledge, `{"kind":"segment","messages":[{"tool_calls":1},{"tool_calls":2}]}`), "messages.tool_calls")
}

func wantWarning(t *testing.T, input Input, field string) {
	t.Helper()
	if got := WarningsOf(input); len(got) != 1 || got[0].Code != codeIgnoredField || !strings.HasPrefix(got[0].Message, field+" ") {
		t.Errorf("got %v, want one warning about %s", got, field)
	}
}

func TestARequestWithoutRequiredFieldsMayBeEmpty(t *testing.T) {
	for _, body := range []string{"", " \r\n", "null", byteOrderMark, "{}"} {
		wantEqual(t, mustDecode(t, DecodeListRequest, body), ListRequest{})
		wantEqual(t, mustDecode(t, DecodeGraphRequest, body), GraphRequest{})
		wantEqual(t, mustDecode(t, DecodeStatusRequest, body), StatusRequest{})
		wantEqual(t, mustDecode(t, DecodeLearningsRequest, body), LearningsRequest{})
	}
}

func TestLimitsAreExact(t *testing.T) {
	nested := func(depth int) string {
		return `{"task_id":"t","output":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	wide := func(fields int) string { return `{"task_id":"t"` + strings.Repeat(`,"x":1`, fields-1) + "}" }
	for body, want := range map[string]bool{nested(maxDepth): true, nested(maxDepth + 1): false, wide(maxItems): true, wide(maxItems + 1): false} {
		if err := errorOf(DecodeResult)(body); (err == nil) != want {
			t.Errorf("%d bytes: got %v", len(body), err)
		}
	}
}

func TestWordsForSuccess(t *testing.T) {
	for status, failed := range map[string]bool{"Succeeded": false, "successful": false, "COMPLETE": false, "passed": false, "skipped": true} {
		wantEqual(t, Result{Status: status}.Failed(), failed)
	}
}

func TestATurnHoldsItsToolCallsAndResults(t *testing.T) {
	for fields, want := range map[string]string{
		`"content":null,"tool_calls":[{"type":"function","function":{"name":"sh","arguments":"{\"cmd\":\"ls\"}"}}]`: `sh {"cmd":"ls"}`,
		`"content":[{"type":"text","text":"See:"},{"type":"tool_use","name":"Read","input":{"path":"a.go"}}]`:       "See:\nRead {\"path\":\"a.go\"}",
		`"content":[{"type":"tool_result","content":[{"type":"text","text":"no such file"}]}]`:                      "no such file",
		`"content":[{"type":"tool_result","content":[]}]`:                                                           `[{"type":"tool_result","content":[]}]`,
		`"content":[1,2],"tool_calls":7`: "[1,2]",
	} {
		wantEqual(t, mustDecode(t, DecodeKnowledge, `{"kind":"message",`+fields+`}`).Content, want)
		wantEqual(t, mustDecode(t, DecodeKnowledge, `{"kind":"segment","messages":[{`+fields+`}]}`).Messages, []Message{{Content: want}})
	}
}
