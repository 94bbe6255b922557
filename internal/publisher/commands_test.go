package publisher

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestASessionFromStartToEnd(t *testing.T) {
	b := newBed(t)
	t.Setenv("TASKBRIEF_SESSION", "s")
	b.run("knowledge", "--id", "limits", "--title", "Upload limits", "The proxy refuses uploads over fifty megabytes").prints("knowledge limits in session s, as event 1")
	b.pipe("Chunks are eight megabytes\r\n", "result", "t-1", "-f", "-").prints("the result of t-1")
	b.run("knowledge", "--kind", "Learning", "-f", b.file("retries.md", "Back off between retries.")).prints("learning retries.md")

	b.run("task", "--wait", "--id", "t-2", "--depends-on", "t-1,t-0", "Raise the proxy's upload limits").
		prints("Task t-2: 1 hit", "no result yet of t-0", "fifty megabytes", "Chunks are eight")
	b.run("task", "--prompt", "--enabled=false", "--context", b.file("mine.txt", "My own words"), "Tidy up").prints("My own words", "Tidy up")
	b.run("task", "--dry-run", "--json", "--id", "dry", "--attempt", "2", "--max-results", "1", "proxy").
		prints(`{"id":"dry","session_id":"s","subject":"proxy","attempt":2,"auto_search":{"max_results":1},"brief":{"seq":0`)
	b.run("search", "--kinds", "knowledge", "refuses", "megabytes").prints("knowledge limits: Upload limits", "The proxy refuses")
	b.run("get", "--kind", "result", "t-1").prints("Chunks are eight megabytes")
	b.run("learnings", "RETRIES").prints("Back off between retries.")
	b.run("status").prints("Backlog:", "s        2      1        2")
	b.run("watch", "--from", "1", "--count", "1").prints("ready", "s t-2: 1 hit")
	b.run("watch", "--from", "1", "--count", "1", "--types", "knowledge", "--json").prints(`"type":"knowledge"`, `"id":"limits"`)

	b.run("forget", "limits").prints("Forgot limits", "briefs of: t-2")
	b.run("get", "limits").fails(exitNotFound, "limits")
	b.run("forget", "--all", "--erase").prints("Forgot everything", "Erased")
	b.run("export").fails(exitNotFound, "holds nothing")
}

func TestMistakes(t *testing.T) {
	t.Chdir(t.TempDir()) // outside any repository
	b := newBed(t)
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"search x":                             {cli.ExitUsage, "--session"},
		"search -s a.b x":                      {cli.ExitUsage, "one subject token"},
		"search -s s --min-score 7 x":          {cli.ExitUsage, "from 0 to 1"},
		"task -s s --scopes private x":         {cli.ExitUsage, "shared-"},
		"task -s s":                            {exitInvalid, "subject and description"},
		"knowledge -s s --time 01/02/2026 x":   {exitInvalid, "ambiguous"},
		"knowledge -s s -f nowhere.md":         {cli.ExitFailure, "nowhere.md"},
		"forget -s s":                          {cli.ExitUsage, "--all"},
		"forget -s s --all k":                  {cli.ExitUsage, "--all"},
		"forget -s s --kind= k":                {cli.ExitUsage, "--kind is empty"},
		"forget -s s --all --kind code":        {exitInvalid, "both"},
		"rejected show 99":                     {exitNotFound, "99"},
		"watch --types everything":             {cli.ExitUsage, "not a type"},
		"status --namespace other":             {cli.ExitUnavailable, "no worker"},
		"knowledge --namespace other -s s tip": {cli.ExitUnavailable, "no stream"},
	} {
		b.run(strings.Fields(line)...).fails(want.code, want.text)
	}
}

func TestKeyMakesARepeatSafe(t *testing.T) {
	b := newBed(t)
	first := b.run("task", "-s", "s", "--key", "k", "--json", "Once").prints(`"duplicate":false`)
	b.run("task", "-s", "s", "--key", "k", "--json", "Once").prints(strings.Replace(first, "false", "true", 1))
}

func TestStoredTextCannotSteerATerminal(t *testing.T) {
	b := newBed(t)
	const hostile = "alarm \x1b]0;title\a \u009b2J \u202e\r end"
	body, _ := json.Marshal(event.Knowledge{ID: hostile, Title: hostile, Content: hostile})
	b.publish("task.knowledge.s", string(body))
	b.publish("task.created.s", hostile)
	b.run("watch", "--from", "1", "--count", "1", "--types", "rejected").prints("event 2")
	for _, line := range []string{
		"search alarm --min-score 0", "task --wait --min-score 0 alarm", "watch --from 1 --count 2 --types knowledge,created", "rejected", "export",
	} {
		for _, format := range []string{"--json", "--json=false"} {
			if out := b.run(append(strings.Fields(line), "-s", "s", format)...).prints(); strings.ContainsAny(out, "\x1b\a\u009b\u202e\r") {
				t.Errorf("%s %s printed %q", line, format, out)
			}
		}
	}
}

func TestRejectedInputIsListedShownAndResent(t *testing.T) {
	b := newBed(t)
	b.run("rejected").prints("No rejections")
	const faulty = `{"title": "Quota", "time": "3/4/2026"}`
	b.publish("task.knowledge.s", faulty)
	b.run("watch", "--from", "1", "--count", "1").prints("ambiguous")
	b.run("rejected").prints("task.knowledge.s", "ambiguous")
	b.run("rejected", "-s", "other").prints("No rejections")
	b.run("rejected", "show", "1").prints(faulty)
	b.pipe(faulty, "rejected", "resend", "1").fails(exitInvalid, "nothing was sent")

	corrected := b.file("event.json", `{"id": "q", "title": "Quota", "time": "2026-04-03"}`)
	b.run("rejected", "resend", "-s", "other", "1", corrected).prints("Stored 1 event.\n")
	b.run("rejected", "resend", "1", corrected).prints("already held")
	b.run("get", "-s", "s", "--json", "q").prints("2026-04-03T00:00:00Z")
}

func TestEval(t *testing.T) {
	b := newBed(t)
	var corpus strings.Builder
	for i, text := range []string{"Glaciers carve fjords", "Yeast ferments dough", "Comets orbit slowly", ""} {
		fmt.Fprintf(&corpus, `{"_id": %d, "title": "", "text": %q, "session": "one"}`+"\n", i, text)
	}
	corpus.WriteString(`{"_id": "elsewhere", "text": "Violins need rosin", "session": "two", "kind": "message", "time": "2026-01-05"}`)
	folder := filepath.Dir(b.file("corpus.jsonl", corpus.String()))
	b.file("queries.jsonl", `{"_id": 0, "text": "glaciers and fjords", "session": "one"}
		{"_id": "miss", "text": "saxophone reeds", "session": "one"} {"_id": "unlabelled", "text": "dough"}`)
	b.run("eval", folder).fails(cli.ExitFailure, "qrels.tsv")
	b.file("qrels/test.tsv", "query-id\tcorpus-id\tscore\n0\t0\t1\nmiss\t2\t1\n")

	b.run("eval", folder).prints("nDCG@10 0.500, recall@10 0.500 (queries: 2)")
	b.run("eval", folder, "--silence", "--json").prints(`{"kept":0.5,"silent":1,"queries":2,"degraded":0}`)

	var status event.Status
	if err := json.Unmarshal([]byte(b.run("status", "--json").prints()), &status); err != nil {
		t.Fatal(err)
	}
	for _, session := range status.Sessions {
		b.run("export", "-s", session.ID).fails(exitNotFound, "holds nothing")
	}
}
