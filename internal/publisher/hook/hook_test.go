package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bed is a real worker, and the chats of a tool.
type bed struct {
	t      *testing.T
	client *client.Client
	config Config
	dir    string
	away   bool
}

var errAway = errors.New("the server is away")

func newBed(t *testing.T, stored ...event.Input) *bed {
	b := &bed{t: t, dir: t.TempDir()}
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, b.dir)
	}
	t.Setenv("TASKBRIEF_RUN_TASK", "")
	started := testbed.Start(t, pipeline.Config{})
	var err error
	b.client, err = client.New(started.Conn, client.Config{})
	must(t, err)
	b.config = Config{Session: "s", Deadline: testbed.Patience, Connect: func() (*nats.Conn, error) {
		if b.away {
			return nil, errAway
		}
		return nats.Connect(started.URL)
	}}
	b.store(stored...)
	return b
}

func (b *bed) store(inputs ...event.Input) {
	for _, input := range inputs {
		_, err := b.client.Publish(b.t.Context(), "s", input)
		must(b.t, err)
	}
}

// send runs the hook for an event with some more fields, and returns the context that it adds.
func (b *bed) send(chat, name string, fields ...string) string {
	b.t.Helper()
	input := map[string]string{"session_id": chat, "hook_event_name": name, "transcript_path": filepath.Join(b.dir, chat+".jsonl")}
	for i := 0; i < len(fields); i += 2 {
		input[fields[i]] = fields[i+1]
	}
	body, _ := json.Marshal(input)
	var out strings.Builder
	if err := Serve(b.t.Context(), b.config, strings.NewReader(string(body)), &out); !errors.Is(err, errAway) {
		must(b.t, err)
	}
	return gjson.Get(out.String(), "hookSpecificOutput.additionalContext").Str
}

// prompt checks that a prompt's context holds each text, or with a - before it, lacks it. With no texts it must be empty.
func (b *bed) prompt(chat, prompt string, texts ...string) string {
	b.t.Helper()
	told := b.send(chat, promptEvent, "prompt", prompt)
	if len(texts) == 0 && told != "" {
		b.t.Errorf("%q got %s", prompt, told)
	}
	for _, text := range texts {
		if text, lacks := strings.CutPrefix(text, "-"); strings.Contains(told, text) == lacks {
			b.t.Errorf("%q: holding %q should be %t:\n%s", prompt, text, !lacks, told)
		}
	}
	return told
}

// write adds a turn to a chat's transcript, as Claude Code does. The file and the answer may be empty.
func (b *bed) write(chat, id, prompt, file, answer string) {
	rows := fmt.Sprintf(`{"type":"user","promptId":%q,"timestamp":%q,"cwd":"/shop","message":{"content":%q}}
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Edit","input":{"file_path":%q}},{"type":"text","text":%q}]}}
`, id, time.Now().Format(time.RFC3339Nano), prompt, file, answer)
	path := filepath.Join(b.dir, chat+".jsonl")
	before, _ := os.ReadFile(path)
	must(b.t, os.WriteFile(path, append(before, rows...), 0o600))
}

func (b *bed) result(id string) event.Document {
	b.t.Helper()
	document, err := b.client.Get(b.t.Context(), "s", event.Key{Kind: event.KindResult, ID: transcript.TurnID(id)})
	must(b.t, err)
	return document
}

const cacheTask = "Cache the kanban board state"

var cacheNote = event.Knowledge{ID: "adr-7", Content: "The kanban board state is cached in localStorage."}

func TestAChatIsToldEachThingOnce(t *testing.T) {
	copied := cacheNote
	copied.ID = "copy"
	b := newBed(t, copied, cacheNote, event.Knowledge{Content: "Never push to main.", Pinned: true})
	b.prompt("a", cacheTask, "localStorage", "Never push")
	b.prompt("a", cacheTask)
	b.prompt("b", "/fix "+cacheTask, "localStorage", "Never push")
	b.prompt("c", "<task-notification>"+cacheTask+"</task-notification>")

	b.store(event.Knowledge{Content: "The cache of the kanban board state is keyed by project."})
	b.prompt("a", cacheTask, "keyed by project", "-localStorage", "-Never push")
	b.store(event.Knowledge{Content: "This reverses adr-7: always ask the server."})
	b.prompt("a", cacheTask, "always ask the server", "-keyed by project")
	b.prompt("a", cacheTask)

	b.send("a", compactEvent)
	b.prompt("a", cacheTask, "localStorage", "Never push")
}

func TestARepeatedPromptDoesNotDigForWeakerHits(t *testing.T) {
	b := newBed(t, cacheNote, event.Knowledge{Content: "We cache the kanban board state for an hour."})
	b.config.Options.MaxResults = new(1)
	b.prompt("a", cacheTask, "kanban")
	b.prompt("a", cacheTask)
}

func TestALaterPromptAsksMoreOfAHit(t *testing.T) {
	const prompt = "Print kanban cards for the lobby wall"
	b := newBed(t, cacheNote)
	b.prompt("first", prompt, "localStorage")
	for _, chat := range []string{"later", "strong", "given"} {
		b.prompt(chat, "Water the orchard")
	}
	b.prompt("later", prompt)
	b.prompt("strong", cacheTask, "localStorage")
	b.config.Options.MinScore = new(0.3)
	b.prompt("given", prompt, "localStorage")
}

func TestAChatIsToldOfEachPlaceOnce(t *testing.T) {
	var files []event.Input
	for i := range 12 {
		files = append(files, event.Knowledge{Kind: event.KindCode, ID: fmt.Sprintf("f%d.py", i), Content: "def cache_kanban_board(state):\n    pass\n"})
	}
	b := newBed(t, files...)
	b.config.Options.MinScore = new(0.3)
	b.prompt("a", cacheTask, ".py:1-2 cache_kanban_board")
	b.prompt("a", cacheTask)
}

func TestAFileThatWasOnlyNamedIsQuotedOnceAPromptNeedsIt(t *testing.T) {
	const later = "refund_invoice pays the customer twice"
	b := newBed(t,
		event.Knowledge{Kind: event.KindCode, ID: "board.py", Content: "def cache_kanban_board(state):\n    pass\n"},
		event.Knowledge{Kind: event.KindCode, ID: "shop.py", Content: "def draw_kanban_board(state):\n    pass\n\n\ndef refund_invoice(customer):\n    pay(customer)\n"})
	b.prompt("a", cacheTask, "def cache_kanban_board", "shop.py:1-2", "-def draw_kanban_board")
	b.prompt("a", later, "def refund_invoice")
	b.prompt("a", later)
}

func TestATurnIsForOtherChats(t *testing.T) {
	b := newBed(t)
	b.send("a", promptEvent, "prompt", cacheTask, "prompt_id", "1")
	b.write("a", "1", cacheTask, "/shop/board/cache.ts", "") // the transcript lags
	b.send("a", stopEvent, "prompt_id", "1", "last_assistant_message", "The state is kept by project slug.")
	b.prompt("a", "Clear the cached kanban board state")
	b.prompt("b", "Clear the cached kanban board state", "project slug", "Files: board/cache.ts", cacheTask)

	b.write("forked", "1", cacheTask, "", "The state is kept by project slug.")
	b.prompt("forked", "Clear the cached kanban board state")
}

func TestATurnIsStoredWithoutItsTranscript(t *testing.T) {
	b := newBed(t)
	b.write("a", "1", "Rename the billing module", "/shop/billing.py", "It is called invoicing now.")
	b.send("a", stopEvent, "turn_id", "1")
	b.send("a", promptEvent, "prompt", cacheTask, "turn_id", "2")
	b.send("a", stopEvent, "turn_id", "2", "last_assistant_message", "Shall I key the cache by project slug?")
	b.send("a", promptEvent, "prompt", "yes", "turn_id", "3")
	b.send("a", stopEvent, "turn_id", "3", "last_assistant_message", strings.Repeat("The slug is the key now. ", 10))
	if first, second, third := b.result("1"), b.result("2"), b.result("3"); first.Content != "It is called invoicing now." ||
		second.Title != cacheTask || len(second.Files) > 0 || third.Title != cacheTask || third.Description != "Then: yes" {
		t.Errorf("got %+v\n%+v\n%+v", first, second, third)
	}
}

func TestTurnsThatEndWhileTheServerIsAwayAreStoredWithTheNext(t *testing.T) {
	b := newBed(t)
	for i, subject := range []string{cacheTask, "Rename the billing module"} {
		b.away = i == 0
		b.prompt("a", subject)
		b.write("a", fmt.Sprint(i), subject, "/shop/a.py", "Done.")
		b.send("a", stopEvent, "last_assistant_message", "Done.")
	}
	if first, second := b.result("0"), b.result("1"); first.Title != cacheTask || second.Title != "Rename the billing module" {
		t.Errorf("got %+v and %+v", first, second)
	}
}

func TestWhatCompactionPrunesComesBackOnceAndInMeasure(t *testing.T) {
	b := newBed(t, event.Knowledge{Content: "Duplicate payment webhooks have the same event id."})
	for i := range 8 {
		b.write("a", fmt.Sprint(i), "Look at duplicate webhooks", "", strings.Repeat(fmt.Sprintf("Attempt %d is logged. ", i), 90))
	}
	b.write("a", "9", "Where do we keep handled payment webhooks?", "", "In Postgres, since Redis is flushed at each deploy.")
	b.send("a", compactEvent)
	b.prompt("a", "Translate the basket into French")
	const ticket = "Handled payment webhooks are duplicate in Postgres"
	if told := b.prompt("a", ticket, "Redis is flushed", "same event id"); strings.Count(told, "### [") > 1+maxRestored {
		t.Errorf("too much came back:\n%s", told)
	}
	b.prompt("a", ticket)
}

func TestContextStaysWithinTheToolsLimit(t *testing.T) {
	b := newBed(t)
	for i := range 30 {
		b.store(event.Knowledge{Content: fmt.Sprint("The kanban board state cache of 보드 holds", strings.Repeat(fmt.Sprintf(" %d", i+100), 150))})
	}
	b.config.Options = event.Options{MaxResults: new(30), MinScore: new(0.0), TokenBudget: new(100_000)}
	if told := b.prompt("a", cacheTask, "kanban"); len(told) > 10_000 || len(told) < 5000 {
		t.Errorf("the context has %d bytes", len(told))
	}
}

func TestAStuckHookEndsAtItsDeadline(t *testing.T) {
	stuck := make(chan struct{})
	defer close(stuck)
	config := Config{Session: "s", Deadline: time.Millisecond, Connect: func() (*nats.Conn, error) {
		<-stuck
		return nil, errAway
	}}
	var out strings.Builder
	err := Serve(t.Context(), config, strings.NewReader(`{"hook_event_name":"UserPromptSubmit","prompt":"Hello"}`), &out)
	if !errors.Is(err, context.DeadlineExceeded) || out.Len() > 0 {
		t.Errorf("got %v and %q", err, out.String())
	}
}
