package publisher

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestAMovedSessionGivesTheSameBriefs(t *testing.T) {
	b := newBed(t)
	random := rand.New(rand.NewPCG(1, 1))
	text := func(words int) (text string) {
		for range words {
			text += fmt.Sprintf("w%dx ", random.IntN(60))
		}
		return text
	}
	for i := range 90 {
		switch id := random.IntN(25); random.IntN(7) {
		case 0, 1:
			b.publish("task.created.s", fmt.Sprintf(`{"id":"t%d","subject":%q,"description":%q,"tags":"a"}`, id, text(3), text(20)))
		case 2, 3, 4:
			b.publish("task.result.s", fmt.Sprintf(`{"task_id":"t%d","output":%q,"status":%t}`, id, text(15), i%4 > 0))
		case 5:
			b.publish("task.knowledge.s", fmt.Sprintf(`{"id":"k%d","content":%q,"supersedes":"k%d","pinned":%t}`, id, text(15), id/2, id == 20))
		default:
			b.publish("task.forget.s", fmt.Sprintf(`{"id":"t%d","kind":"result"}`, id))
		}
	}
	b.pipe(b.run("export", "-s", "s").prints(), "import", "-s", "copy").prints()
	b.pipe(b.run("export", "-s", "copy").prints(), "import", "-s", "again").prints()
	for range 15 {
		brief := func(session, subject string) string {
			return b.run("task", "-s", session, "--id", "probe", "--remember=false", "--wait", "--min-score", "0", subject).prints("Relevance")
		}
		if subject := text(6); brief("s", subject) != brief("again", subject) {
			t.Fatalf("before:\n%s\nafter:\n%s", brief("s", subject), brief("again", subject))
		}
	}
}

func TestListAndStatusShowWhatIsHeld(t *testing.T) {
	b := newBed(t)
	for range 3 {
		b.run("knowledge", "-s", "s", "--id", "old", "--time", "2020-01-02", "--tags", "web", "Cache the board").prints()
	}
	b.run("knowledge", "-s", "s", "--id", "new", "--supersedes", "old", "--pinned", "Ask the server").prints()
	b.run("result", "-s", "s", "--subject", "Tune it", "t", "Done").prints()
	b.publish("task.knowledge.s", `{"id":"invalid"}`)
	b.run("list", "-s", "s").prints("2020-01-02", "(superseded by new) Cache the board", "(pinned) Ask", "3 documents: knowledge 2, result 1.")
	b.run("list", "-s", "s", "--tags", "WEB").prints("1 document: knowledge 1.")
	b.run("list", "-s", "s", "--since", "1d", "--kinds", "knowledge", "--json").prints(`"id":"new"`)
	b.run("list", "-s", "s", "--since", "soon").fails(exitInvalid, "since")
	b.run("status", "--json").prints(`"tasks":0,"results":1,"knowledge":2`)
	b.run("forget", "-s", "s", "--all").prints()
	b.run("status", "--json").prints(`"tasks":0,"results":0,"knowledge":0`)
}

func TestSendWarnsOfFieldsThatItWillNotUse(t *testing.T) {
	const board = `{"id":"a","subject":"A","result":"done"} {"id":"b","subject":"B","result":"done","tags":["x"]}
{"task_id":"a","output":"o","filesChanged":["a.go"],"expires":"soon","pinned":false} {"text":"t","Title":"T"}`
	sent := newBed(t).pipe(board, "send", "-s", "s")
	sent.check(0, sent.stderr, []string{`"result", in 2 events, only passes through`, `"fileschanged", in 1 event, is dropped`, `line 2: warning: expires is "soon"`})
	if warnings := strings.Count(sent.stderr, "warning"); warnings != 3 {
		t.Errorf("%d warnings: %s", warnings, sent.stderr)
	}
}

func TestAnImportOverrulesNothingThatIsNewer(t *testing.T) {
	b := newBed(t)
	for _, id := range []string{"done", "retried", "open", "stale"} {
		b.publish("task.result.old", fmt.Sprintf(`{"task_id":%q,"error":"over the quota","attempt":2,"time":"2025-03-05T08:00:00+09:00"}`, id))
	}
	b.publish("task.result.new", `{"task_id":"done","output":"It is 40 GB now"}`)
	b.publish("task.result.new", `{"task_id":"retried","output":"It is 40 GB now","attempt":3}`)
	b.publish("task.created.new", `{"id":"open","subject":"Raise the quota"}`)
	b.publish("task.result.new", `{"task_id":"stale","output":"It is 40 GB now","time":"2024-01-01"}`)
	exported := b.run("export", "-s", "old").prints("+09:00")
	b.pipe(exported, "import", "-s", "new").prints("Imported 2 events")
	b.pipe(strings.ReplaceAll(exported, "2025-03-05T08:00:00+09:00", "2025-03-04T23:00:00Z"), "import", "-s", "new").prints("Imported 0 events")
	for id, want := range map[string]string{"done": "40 GB", "retried": "40 GB", "stale": "over the quota"} {
		b.run("get", "-s", "new", "--kind", "result", id).prints(want)
	}
	b.run("get", "-s", "new", "--kind", "result", "open").fails(exitNotFound)
}

func TestAnExportKeepsWhatSupersedesADerivedID(t *testing.T) {
	b := newBed(t)
	b.publish("task.knowledge.s", `{"kind":"message","content":"The walrus bucket holds the backups"}`)
	b.publish("task.knowledge.s", `{"kind":"tool_result","content":"The heron queue is full"}`)
	b.publish("task.knowledge.s", `{"id":"moved","content":"They went elsewhere","supersedes":"message-1"}`)
	b.publish("task.result.s", `{"task_id":"drained","output":"It is empty","supersedes":[{"kind":"tool_result","id":"tool_result-2"}]}`)
	b.pipe(b.run("export", "-s", "s").prints(), "import", "-s", "copy").prints()
	b.run("list", "-s", "copy").prints("(superseded by moved) The walrus", "(superseded by drained) The heron")
}

func TestWhatIsPublishedByHandHasItsWritersDay(t *testing.T) {
	if time.Local.String() != testZone {
		// The zone is the whole process's.
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(command.Environ(), "TZ="+testZone)
		if _, err := time.LoadLocation(testZone); err != nil || runtime.GOOS == "windows" {
			t.Skip("the zone cannot be set")
		} else if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		return
	}
	b := newBed(t)
	b.run("knowledge", "-s", "s", "The power goes off tomorrow").prints()
	b.run("result", "-s", "s", "t", "It is rewired").prints()
	if exported := b.run("export", "-s", "s").prints(); strings.Count(exported, "+09:00") != 2 {
		t.Errorf("got %s", exported)
	}
}

const testZone = "Asia/Seoul"
