package publisher

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestSendTellsTypesApart(t *testing.T) {
	t.Chdir(t.TempDir()) // outside any repository
	b := newBed(t)
	for body, want := range map[string]string{
		`{"id":1,"subject":"s","status":"open","type":"bug"}`:       `"type":"task"`,
		`{"id":1,"title":"t","description":"d"}`:                    `"type":"task"`,
		`{"taskId":1,"subject":"s"}`:                                `"type":"result"`,
		`{"id":1,"error":"e"}`:                                      `"type":"result"`,
		`{"kind":"tool_result","task_id":1,"content":"c"}`:          `"type":"knowledge"`,
		`{"id":1 , "Type":"task.forget", "kind":null}`:              `{"type":"forget","session":"s","event":{"id":"1"}}`,
		`{"type":"result","session":"old","event":{"task_id":"t"}}`: `{"type":"result","session":"s","event":{"task_id":"t"}}`,
	} {
		b.pipe(body, "send", "-s", "s", "--dry-run").prints(want)
	}
	for body, want := range map[string]string{
		`{"id":1}`:                                 "--type",
		`{"all":true}`:                             "--type",
		`{"id":1,"subject":"s","content":"c"}`:     "--type",
		`{"type":"forget","all":false,"all":true}`: "twice",
		`{"title":"t","session_id":"other"}`:       "contradicts",
	} {
		b.pipe(body, "send", "-s", "s").fails(exitInvalid, want)
	}
	b.pipe(`{"specversion":"1.0","id":"e","source":"/","type":"x","data":{"all":true}}`, "send", "-s", "s").fails(exitInvalid, "give --type")
	b.pipe(`{"id":1,"type":"knowledge"}`, "send", "-s", "s", "--type", "forget").fails(exitInvalid, "contradicts")
	b.pipe(`{"title":"t"}`, "send").fails(exitInvalid, "give --session")
}

func TestSendChecksEverythingFirst(t *testing.T) {
	b := newBed(t)
	good := b.file("good.json", "\uFEFF[\r\n{\"id\":\"k\",\"content\":\"fine\"}\r\n]")
	bad := b.file("bad.jsonl", `{"content":"fine"}`+"\n\n"+`{"content":"c","time":"1/2/2026"}`+"\n"+`{"subject":"no id"}`)
	b.run("send", "-s", "s", good, bad).fails(exitInvalid, "bad.jsonl, line 3: time is ambiguous", "line 4: id is missing", "nothing was sent")
	huge := b.file("huge.jsonl", `{"id":"t","output":"`+strings.Repeat("x", 2<<20)+`"}`)
	b.run("send", "-s", "s", good, huge).fails(exitInvalid, "huge.jsonl, line 1: too large", "nothing was sent")
	b.run("export", "-s", "s").fails(exitNotFound)

	b.run("send", "-s", "s", good).prints("Stored 1 event")
	b.run("get", "-s", "s", "k").prints("fine")
}

func TestSendSaysWhereItStopped(t *testing.T) {
	b := newBed(t)
	config := jetstream.StreamConfig{Name: "SMALL", Subjects: []string{"small.task.>"}, MaxBytes: 2000, Discard: jetstream.DiscardNew}
	if _, err := b.js.CreateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	note := `{"content":"note"}` + "\n"
	path := b.file("notes.jsonl", note+note+`{"content":"`+strings.Repeat("x", 1900)+`"}`+"\n"+note+note)
	b.run("send", "--namespace", "small", "-s", "s", "--skip", "1", path).
		fails(exitPartlySent, "line 3:", "the first 1 of 4 events are stored, and also "+path+" line 4-5", "--skip 2")
}

func TestExportAndImport(t *testing.T) {
	b := newBed(t)
	for _, e := range [][2]string{
		{"task.knowledge.s", `{"id":"before","content":"cleared"}`},
		{"task.forget.s", `{"all":true}`},
		{"task.knowledge", `{"id":"bare","content":"by the bare subject","sessionId":"s","time":"2020-01-02"}`},
		{"task.knowledge", `{"id":"foreign","content":"another session's","session_id":"other"}`},
		{"task.knowledge.s", `{"id":"gone","content":"forgotten"}`},
		{"task.forget", `{"id":"gone","session_id":"s"}`},
		{"task.knowledge.s", `{"id":"log","content":"replaced","part":3}`},
		{"task.knowledge.s", `{"id":"log","content":"one "}`},
		{"task.knowledge.s", `{"id":"log","content":"two","part":2}`},
		{"task.knowledge.s", `{"kind":"message","content":"again"}`},
		{"task.knowledge.s", `{"kind":"message","content":"again"}`},
		{"task.knowledge.s", `{"id":"rejected"}`},
		{"task.created.s", `{"id":7,"sessionId":"s","subject":"Tune the cache","attempt":2,"big":9007199254740993}`},
		{"task.result.s", `{"task_id":7,"output":"Doubled it"}`},
	} {
		b.publish(e[0], e[1])
	}
	exported := b.run("export", "-s", "s").prints(`"content":"one two"`, `9007199254740993`, `"attempt":2,"subject":"Tune the cache"`)
	if lines := strings.Count(exported, "\n"); lines != 6 {
		t.Fatalf("got %d lines, want 6:\n%s", lines, exported)
	}
	b.pipe(exported, "import").prints("Imported 0 events. The session already held 6.")
	imported := b.pipe(exported, "import", "-s", "copy")
	imported.prints("Imported 6 events. 1 task can be found")
	if strings.Contains(imported.stderr, "warning") {
		t.Errorf("an export is imported with a warning: %s", imported.stderr)
	}
	b.pipe(exported, "import", "-s", "copy").prints("Imported 0 events")
	b.pipe(exported, "import", "-s", "copy", "--tasks").prints("Imported 1 event. The session already held 5.")
	for _, id := range []string{"bare", "log"} {
		original := b.run("get", "-s", "s", "--json", id).prints()
		b.run("get", "-s", "copy", "--json", id).prints(original[:strings.Index(original, `"seq"`)])
	}

	b.run("knowledge", "-s", "copy", "--id", "bare", "a newer version").prints()
	b.pipe(exported, "import", "-s", "copy", "--tasks", "--json").prints(`{"imported":0,"already_held":6,"tasks_left_out":0}`)
	b.pipe("", "import").fails(exitInvalid, "nothing to import")
	b.pipe(`{"content":"c"}`, "import", "-s", "copy").fails(exitInvalid, "send")
}

func TestLargeDocumentSurvivesAMove(t *testing.T) {
	b := newBed(t)
	var content strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&content, "%d%s\n", i, strings.Repeat(" ", 1000))
	}
	b.pipe(content.String(), "knowledge", "-s", "s", "--id", "big", "--kind", "code", "-").prints("as event 2")
	exported := b.run("export", "-s", "s").prints()
	b.pipe(exported, "import", "-s", "copy").prints("Imported 1 event")
	b.pipe(exported, "import", "-s", "copy").prints("Imported 0 events")
	if b.run("get", "-s", "copy", "--kind", "code", "big").prints() != content.String() {
		t.Error("the copy differs")
	}
}

func TestSendOpensCloudEvents(t *testing.T) {
	b := newBed(t)
	for _, c := range []struct{ typeName, data, want string }{
		{"example.ticket", `{"id":"t","session_id":"s","subject":"Run"}`, "task"},
		{"example.ended", `{"task_id":"t","error":"aborted"}`, "result"},
		{"example.note", `{"kind":"knowledge","content":"Prune in March"}`, "knowledge"},
		{"task.forget", `{"id":"k"}`, "forget"},
	} {
		body := `[{"specversion":"1.0","id":"e","source":"/","subject":"SHOP-42","type":"` + c.typeName + `","data":` + c.data + `}]`
		sent := b.pipe(body, "send", "-s", "s", "--dry-run")
		sent.prints(`"type":"`+c.want+`"`, `"event":`+c.data)
		if sent.stderr != "" {
			t.Errorf("%s: %s", c.want, sent.stderr)
		}
	}
}
