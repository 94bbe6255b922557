package hook

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// turn runs a whole turn that edits a file.
func (b *bed) turn(chat, id, prompt, answer string) {
	b.send(chat, promptEvent, "prompt", prompt, "prompt_id", id)
	b.write(chat, id, prompt, "/shop/a.py", answer)
	b.send(chat, stopEvent, "prompt_id", id, "last_assistant_message", answer)
}

func (b *bed) fork(chat, to string) {
	rows, err := os.ReadFile(filepath.Join(b.dir, chat+".jsonl"))
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(b.dir, to+".jsonl"), rows, 0o600))
}

// published returns the results and the knowledge that the stream has.
func (b *bed) published() (text string) {
	stream, err := (&call{Config: b.config}).openStream(b.t.Context())
	must(b.t, err)
	must(b.t, stream.Scan(b.t.Context(), journal.Range{Subjects: []string{"task.result.s", "task.knowledge.s"}}, func(record journal.Record) error {
		text += string(record.Data) + "\n"
		return nil
	}))
	return text
}

func (b *bed) cached() (text string) {
	must(b.t, filepath.WalkDir(filepath.Dir(cacheFile()), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		text += string(data)
		return err
	}))
	return text
}

func TestNoSecretIsPublishedOrCached(t *testing.T) {
	const secret = "Xk3Lm9Qp" + "2Rs7Tv4Wz8Ab"
	b := newBed(t)
	// The subject's cut falls within the secret.
	b.turn("a", "1", strings.Repeat("Billing-", 18)+"TOKEN="+secret, "Use mysql -u shop -p"+secret+" for the billing tables.")
	b.send("a", compactEvent)
	b.send("a", promptEvent, "prompt", "Check billing with API_TOKEN="+secret, "prompt_id", "2")
	b.send("a", stopEvent, "prompt_id", "2", "last_assistant_message", "The billing hook answers to DB_PASSWORD="+secret)
	kept := b.published() + b.cached()
	if strings.Contains(kept, secret[:4]) || !strings.Contains(kept, `"segment"`) || !strings.Contains(kept, `"Prompt":"Check billing`) {
		t.Errorf("kept:\n%s", kept)
	}
}

func TestTheCacheStaysOutOfGitWhenOldChatsGo(t *testing.T) {
	b := newBed(t)
	b.turn("a", "1", cacheTask, "The state is kept by project slug.")
	folder := filepath.Dir(cacheFile())
	entries, err := os.ReadDir(folder)
	must(t, err)
	for _, entry := range entries {
		must(t, os.Chtimes(filepath.Join(folder, entry.Name()), time.Time{}, time.Now().Add(-2*chatLifetime)))
	}
	b.turn("b", "2", "Rename the billing module", "It is called invoicing now.")
	if rules, err := os.ReadFile(filepath.Join(folder, ".gitignore")); string(rules) != "*\n" || strings.Contains(b.cached(), cacheTask) {
		t.Errorf("git ignores %q (%v), and the cache has %s", rules, err, b.cached())
	}
}

func TestErasedWordsDoNotComeBack(t *testing.T) {
	for name, forget := range map[string]event.Forget{"by id": {ID: transcript.TurnID("1"), Erase: true}, "with the session": {All: true, Erase: true}} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.turn("a", "1", "Draft the severance letter for the warehouse lead", "The severance letter offers eleven weeks.")
			b.fork("a", "early")
			b.send("early", compactEvent) // its segment goes with the result
			_, err := b.client.Forget(t.Context(), "s", forget)
			must(t, err)

			b.fork("a", "idle")
			b.send("idle", stopEvent, "last_assistant_message", "The severance letter offers eleven weeks.")
			b.send("a", stopEvent, "prompt_id", "1", "last_assistant_message", "The severance letter is longer now.")
			b.turn("a", "2", "yes, do that", "The letter is in the outbox.")
			b.send("a", promptEvent, "prompt", "go on", "prompt_id", "3") // the transcript lags
			b.send("a", stopEvent, "prompt_id", "3", "last_assistant_message", strings.Repeat("The courier has the envelope. ", 10))
			b.fork("a", "b")
			b.turn("b", "4", "Sort the pallets report by aisle", "The pallets are sorted by aisle and shelf.")
			b.send("a", compactEvent)
			b.send("b", compactEvent)
			if got := b.published(); strings.Contains(got+b.cached(), "severance") || !strings.Contains(got, "outbox") || !strings.Contains(got, "courier") {
				t.Errorf("the stream has:\n%s", got)
			}
		})
	}
}

func TestATurnThatRunsThroughAnErasureOfItsSessionIsNotStored(t *testing.T) {
	b := newBed(t)
	b.send("a", promptEvent, "prompt", "Draft the severance letter for the warehouse lead", "prompt_id", "1")
	_, err := b.client.Forget(t.Context(), "s", event.Forget{All: true, Erase: true})
	must(t, err)
	b.send("a", stopEvent, "prompt_id", "1", "last_assistant_message", "The severance letter offers eleven weeks.")
	b.turn("a", "2", "Sort the pallets report by aisle", "The pallets are sorted by aisle and shelf.")
	if got := b.published(); strings.Contains(got+b.cached(), "severance") || !strings.Contains(got, "pallets") {
		t.Errorf("the stream has:\n%s", got)
	}
}

func TestAnAgentsRunIsNeitherBriefedNorStored(t *testing.T) {
	b := newBed(t, cacheNote)
	ready, err := b.client.Enrich(t.Context(), "s", event.Task{ID: "t", Subject: cacheTask})
	must(t, err)
	b.prompt("a", ready.Brief.Prompt)
	b.turn("a", "1", ready.Brief.Prompt, "The state is kept by project slug.")
	b.send("a", compactEvent)

	t.Setenv("TASKBRIEF_RUN_TASK", "t")
	for _, name := range servedEvents {
		input, _ := json.Marshal(map[string]string{"hook_event_name": name, "prompt": cacheTask, "last_assistant_message": "It is kept by project slug."})
		var out strings.Builder
		if err := Serve(t.Context(), b.config, strings.NewReader(string(input)), &out); err == nil || out.Len() > 0 {
			t.Errorf("%s got %q", name, out.String())
		}
	}
	if got := b.published(); strings.Contains(got, "slug") {
		t.Errorf("the stream has:\n%s", got)
	}
}

func TestARepeatedBriefIsNotStoredWithItsTurn(t *testing.T) {
	b := newBed(t, cacheNote)
	told := b.prompt("a", cacheTask, wording.Discovered)
	b.turn("b", "1", "Is this right about the board?\n\n"+told, "The note about the board still holds.")
	if got := b.result("1"); strings.Contains(got.Description, "localStorage") {
		t.Errorf("got %+v", got)
	}
}

// replay gives a chat the first rows of a transcript that the real tool wrote, up to those with a text, and ends its turn.
func (b *bed) replay(file, through, name string) {
	rows, err := os.ReadFile(filepath.Join("..", "history", "testdata", file))
	must(b.t, err)
	end := strings.Index(string(rows), through)
	end += strings.IndexByte(string(rows[end:]), '\n')
	must(b.t, os.WriteFile(filepath.Join(b.dir, "a.jsonl"), rows[:end], 0o600))
	b.send("a", name)
}

func (b *bed) statuses() string {
	results, err := b.client.List(b.t.Context(), "s", "", client.WithFilter(event.ListFilter{Kinds: []string{event.KindResult}}))
	must(b.t, err)
	var lines []string
	for _, result := range results {
		lines = append(lines, fmt.Sprintln(result.Title, result.Failed))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func TestARewoundTurnIsNoLongerASuccess(t *testing.T) {
	b := newBed(t)
	b.replay("claude/rewound.jsonl", "truncates the table", stopEvent)
	b.replay("claude/rewound.jsonl", "checked on read", stopEvent)
	b.send("a", compactEvent)
	want := "Explain how seat holds are stored false\nRelease unpaid seat holds after a quarter of an hour true\nRelease unpaid seat holds, each by its own deadline false\n"
	if got := b.statuses(); got != want || strings.Count(b.published(), "truncates") != 2 {
		t.Errorf("got\n%s%s", got, b.published())
	}
	for _, name := range []string{failureEvent, endEvent} {
		b.replay("claude/rewound.jsonl", "API Error", name)
		if got := b.published(); strings.Count(got, "Handle gas meters") != 1 || !strings.Contains(b.statuses(), "roll over true") {
			t.Errorf("after %s:\n%s", name, got)
		}
	}
}

func TestARewindWithdrawsATurnWithoutEditsAndWhatItWasTold(t *testing.T) {
	b := newBed(t, event.Knowledge{Content: "Never push to main.", Pinned: true})
	b.prompt("a", "Explain how seat holds are stored", "Never push")
	b.replay("claude/restarted.jsonl", "bookings database", stopEvent)
	b.prompt("a", "Release unpaid seat holds, each by its own deadline")
	b.replay("claude/restarted.jsonl", "checked on read", stopEvent)
	if got := b.statuses(); got != "Release unpaid seat holds, each by its own deadline false\n" {
		t.Errorf("got %s", got)
	}
	b.prompt("a", "go on", "Never push")
}

func TestAChatIsToldWhenARuleThatItKnowsChanges(t *testing.T) {
	rule := event.Knowledge{ID: "push", Title: "Pushing", Content: "Never push to main.", Pinned: true}
	note := event.Knowledge{ID: "state", Title: "Board state", Content: cacheNote.Content}
	b := newBed(t, rule, note)
	b.config.Scopes = []string{"shared-ops"}
	freeze := event.Knowledge{ID: "freeze", Content: "Deploys are frozen.", Pinned: true}
	inScope := func() {
		_, err := b.client.Publish(t.Context(), "shared-ops", freeze)
		must(t, err)
	}
	inScope()
	const other = "Translate the basket into French"
	b.prompt("a", cacheTask, "Never push", "localStorage", "frozen")
	b.store(rule, note)
	b.prompt("a", cacheTask)

	rule.Content, note.Content = "Push to main only on Fridays.", "The kanban board state is cached in IndexedDB."
	b.store(rule, note)
	if told := b.prompt("a", other, "“Pushing” was rewritten", "“Board state” was rewritten", "IndexedDB"); strings.Count(told, "Fridays") != 1 {
		t.Errorf("got %s", told)
	}
	b.prompt("a", cacheTask)

	freeze.Expires = time.Now().Add(-time.Minute)
	inScope()
	b.store(event.Forget{ID: "push"}, event.Knowledge{ID: "ask", Content: "Always ask the server.", Supersedes: []event.Key{{ID: "state"}}})
	b.prompt("a", other, "“Pushing” no longer holds", "“freeze” no longer holds", "was replaced by “ask”", "ask the server")
	b.prompt("a", cacheTask)
}

func TestCourtesiesAreNoWorkInAnyScript(t *testing.T) {
	b := newBed(t)
	for prompt, answer := range map[string]string{
		"Отлично, спасибо!": "Пожалуйста! Обращайтесь, если понадобится помощь с заказами, с пагинацией или с чем-нибудь другим в этом проекте, я на связи.",
		"好的，谢谢":             "不客气！有需要随时告诉我。",
	} {
		b.prompt(prompt, prompt)
		b.send(prompt, stopEvent, "last_assistant_message", answer)
	}
	if got := b.published(); got != "" {
		t.Errorf("the stream has:\n%s", got)
	}
}
