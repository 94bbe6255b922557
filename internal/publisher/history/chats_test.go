package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/taskbrief/taskbrief/internal/text/wording"
)

const claudeChat = `{"type":"summary","summary":"A title"}
{"type":"user","uuid":"0","cwd":"C:\\shop","timestamp":"2025-03-01T10:00:00Z","message":{"content":"<command-name>/clear</command-name>\n<command-message>clear</command-message>\n<command-args></command-args>"}}
{"type":"user","uuid":"1","message":{"content":[{"type":"text","text":"<ide_opened_file>a.py</ide_opened_file>"},{"type":"text","text":"Round VAT per <b>invoice</b> line\nRefunds are off.<system-reminder>Be brief.</system-reminder>"}]}}
{"type":"user","isMeta":true,"message":{"content":"A skill's instructions"}}
{"type":"assistant","message":{"content":[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"Let me look."},{"type":"tool_use","id":"a","name":"Edit","input":{"file_path":"C:\\shop\\tax\\round.py"}},{"type":"tool_use","id":"b","name":"Write","input":{"file_path":"C:\\shop\\refused.py"}},{"type":"tool_use","id":"c","name":"Read","input":{"file_path":"C:\\shop\\read.py"}}]}}
{"type":"user","toolUseResult":{"agentId":"7"},"message":{"content":[{"type":"tool_result","tool_use_id":"a"},{"type":"tool_result","tool_use_id":"b","is_error":true}]}}
{"type":"assistant","timestamp":"2025-03-02T10:00:00Z","message":{"content":[{"type":"text","text":"Each line is rounded half-even. Shall I do credit notes?"}]}}
{"type":"user","uuid":"n","message":{"content":"<task-notification>The test run has ended</task-notification>"}}
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Read"},{"type":"text","text":"It passed."}]}}
{"type":"system","subtype":"compact_boundary"}
{"type":"user","isCompactSummary":true,"message":{"content":"The summary of the invoice work"}}
{"type":"user","uuid":"2","message":{"content":"yes please"}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"d","name":"Edit","input":{"file_path":"C:\\shop\\credit.py"}}]}}
{"type":"user","message":{"content":"[Request interrupted by user]"}}
{"type":"user","uuid":"3","message":{"content":"thanks"}}
{"type":"assistant","message":{"content":"You are welcome! Tell me if you need more help with taxes."}}
{"type":"user","uuid":"4","message":{"content":"Explain the ledger's archive format"}}
{"type":"assistant","isApiErrorMessage":true,"message":{"content":"API Error: the service is overloaded with requests"}}
{"type":"assistant","message":{"conte`

func TestClaudeChats(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "chat.jsonl", claudeChat)
	write(t, dir, "forked.jsonl", claudeChat[:strings.Index(claudeChat, `{"type":"system"`)])
	write(t, dir, "chat/subagents/agent-7.jsonl", `{"type":"user","isSidechain":true,"cwd":"C:\\shop","message":{"content":"A model's order about invoice tests"}}
{"type":"assistant","isSidechain":true,"message":{"content":[{"type":"tool_use","id":"e","name":"Write","input":{"file_path":"C:\\shop\\test.py"}}]}}`)
	write(t, dir, "other.jsonl", `{"display":"not a transcript"}`)
	past := read(t, "claude", dir)
	wantResults(t, past,
		"2025-03-02||Round VAT per <b>invoice</b> line|Refunds are off.|Each line is rounded half-even. Shall I do credit notes?\n\nIt passed.|tax/round.py,test.py",
		"2025-03-02|interrupted|Round VAT per <b>invoice</b> line|Refunds are off.\n\nThen: yes please||credit.py")
	wantFaults(t, past, "chat.jsonl, line 19")
}

const codexChat = `{"timestamp":"2026-01-05T10:00:00Z","type":"session_meta","payload":{"cwd":%q}}
{"type":"response_item","payload":{"type":"message","role":"developer","content":[{"text":"A brief"}]}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"# AGENTS.md instructions for shop\nBe brief."},{"text":"<environment_context>bash</environment_context>"}]}}
{"type":"event_msg","payload":{"type":"task_started","turn_id":"1"}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"# Context from my IDE setup:\na.go\n## My request for Codex:\nStream the spreadsheet export"}]}}
{"type":"event_msg","payload":{"type":"user_message","message":"Stream the spreadsheet export"}}
{"type":"response_item","payload":{"type":"message","role":"assistant","phase":"commentary","content":[{"text":"Looking."}]}}
{"type":"response_item","payload":{"type":"custom_tool_call","call_id":"a","input":"*** Begin Patch\n*** Update File: sheet.go\n@@\n*** Add File: row writer.go\n+x\n*** End Patch"}}
{"type":"response_item","payload":{"type":"function_call","call_id":"b","arguments":"{\"command\":[\"apply_patch\",\"*** Begin Patch\\n*** Update File: failed.go\\n*** End Patch\"]}"}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"b","output":"apply_patch verification failed"}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"Keep the header"}]}}
{"type":"response_item","payload":{"type":"message","role":"assistant","phase":"final_answer","content":[{"text":"Rows are streamed."}]}}
{"type":"event_msg","payload":{"type":"task_complete"}}
{"type":"response_item","metadata":{"compaction_output":true},"payload":{"type":"message","role":"assistant","content":[{"text":"A summary"}]}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"Rewrite the exporter in Rust"}]}}
{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"text":"The exporter is a Rust crate now."}]}}
{"type":"event_msg","payload":{"type":"thread_rolled_back","num_turns":1}}
`

func TestARepositoryGetsOnlyTheChatsOfItsWorktrees(t *testing.T) {
	r, home := newRepository(t), t.TempDir()
	r.commit("Add the shop", "shop.go")
	worktree := filepath.Join(t.TempDir(), "branch")
	r.git("worktree", "add", "-q", worktree)
	t.Setenv("CODEX_HOME", home)
	write(t, home, "sessions/2026/01/05/a.jsonl", fmt.Sprintf(codexChat, filepath.Join(worktree, "export")))
	write(t, home, "sessions/2026/01/05/b.jsonl", strings.ReplaceAll(fmt.Sprintf(codexChat, t.TempDir()), `"turn_id":"1"`, `"turn_id":"2"`))
	wantResults(t, read(t, "codex", r.dir),
		"2026-01-05||Stream the spreadsheet export|Keep the header|Rows are streamed.|export/sheet.go,export/row writer.go")
}

// The files in testdata were written by Claude Code 2.1.358 and Codex 0.177.3 for a scripted model, and cut down to the
// fields that are read.

func TestWhatClaudeCodeWrote(t *testing.T) {
	past := read(t, "claude", "testdata/claude/rewound.jsonl")
	wantResults(t, past,
		"2026-12-29||Explain how seat holds are stored||Seat holds are rows in the bookings database.|",
		"2026-12-29|undone|Release unpaid seat holds after a quarter of an hour||The user rewound the chat to before this turn. "+
			"Seat holds now expire through a cron job that truncates the table.|holds/cron.py",
		"2026-12-29||Release unpaid seat holds, each by its own deadline||Each seat hold now carries a deadline, which is checked on read.|holds/model.py",
		"2026-12-29||Write two files for the ledger||Both ledger modules are written side by side.|a.py,b.py",
		"2026-12-29||Add a cleanup job for old lab reports|How long should lab reports be kept? Fifteen years, the regulator demands it|"+
			"The cleanup job for lab reports is in place.|jobs/cleanup.py",
		"2026-12-29||Traceback, a stack trace:|File importer.py, line 0, in batch\n\n Why does this fail?|The importer divides by an empty batch size.|",
		"2026-12-29||Make each coupon expire at midnight||Coupons now expire at midnight in the shop's zone.|",
		"2026-12-29|interrupted|Handle gas meters that roll over|||meters/read.py")

	// This chat was rewound to its start, and an edit was then refused.
	wantResults(t, read(t, "claude", "testdata/claude/restarted.jsonl"), "2026-12-29||Release unpaid seat holds, each by its own deadline|"+
		"Leave the model alone, put it in the view|Each seat hold now carries a deadline, which is checked on read.|")
	// To summarise a part of a chat undoes nothing.
	wantStatuses(t, read(t, "claude", "testdata/claude/summarised.jsonl"),
		"Explain how seat holds are stored", "Make each coupon expire at midnight", "Read the stack trace", "Write two files for the ledger")
	wantStatuses(t, read(t, "claude", "testdata/claude/summarised-fork.jsonl"),
		"Explain how seat holds are stored", "Write two files for the ledger", "interrupted: Write two files for the ledger", "Write two files for the ledger")
}

func TestWhatCodexWroteAlsoOnceItIsPacked(t *testing.T) {
	home := t.TempDir()
	files, _ := filepath.Glob("testdata/codex/*")
	packer, _ := zstd.NewWriter(nil)
	for i, file := range files {
		text, _ := os.ReadFile(file)
		write(t, home, fmt.Sprintf("sessions/2026/12/2%d/%s.zst", i, filepath.Base(file)), string(packer.EncodeAll(text, nil)))
	}
	for _, path := range []string{"testdata/codex", home} {
		past := read(t, "codex", path)
		wantStatuses(t, past, "Explain how seat holds are stored", "undone: Release unpaid seat holds after a quarter of an hour",
			"Release unpaid seat holds, each by its own deadline", "Add a cleanup job for old lab reports", "Add a cleanup job for old lab reports",
			"interrupted: Add a cleanup job for old lab reports", "interrupted: Handle gas meters that roll over")
		if got := past.Results[4].Description; !strings.HasSuffix(got, "be kept? None of the above; Fifteen years, the regulator demands it\n\nThen: yes, do that") {
			t.Errorf("the fork's first turn has %q", got)
		}
	}
}

// turn writes a prompt, an edit in a folder, and an answer unless that is empty. More holds further fields of each row.
func turn(id, parent, dir, prompt, answer, more string) string {
	return fmt.Sprintf(`{"type":"user","uuid":"%s?","parentUuid":%q,"cwd":%q,"message":{"content":%q}%[6]s}
{"type":"assistant","uuid":%[1]q,"parentUuid":"%[1]s?","message":{"content":[{"type":"tool_use","name":"Edit","input":{"file_path":"%[3]s/src/a.py"}},{"type":"text","text":%[5]q}]}%[6]s}
`, id, parent, filepath.ToSlash(dir), prompt, answer, more)
}

func TestTwoTerminalsInOneChatUndoNothing(t *testing.T) {
	var chat string
	for _, link := range [][2]string{{"a", ""}, {"b", "a"}, {"c", "a"}, {"d", "b"}} {
		chat += turn(link[0], link[1], "/shop", "Round the invoice totals of "+link[0], "Done.", "")
	}
	past := read(t, "claude", write(t, t.TempDir(), "chat.jsonl", chat))
	if past.Results[1].Failed() || past.Results[3].Failed() {
		t.Errorf("got %+v", past.Results)
	}
}

func TestALastTurnWithoutAnEndIsStoredOnceItCannotBeRunning(t *testing.T) {
	for age, want := range map[time.Duration]int{time.Minute: 0, 2 * idleAfter: 1} {
		stamp := fmt.Sprintf(`,"timestamp":%q`, time.Now().Add(-age).Format(time.RFC3339))
		if past := read(t, "claude", write(t, t.TempDir(), "a.jsonl", turn("a", "", "/shop", "Round VAT", "", stamp))); len(past.Results) != want {
			t.Errorf("after %v: %+v", age, past.Results)
		}
	}
}

func TestAnAgentsRunIsNoTurnAndNoTopic(t *testing.T) {
	for _, words := range wording.Locales {
		prompt := words.Role + "\n\n" + words.Roles["code"] + wording.Separator + words.Task + "\n\nCorrect the tide table"
		chat := turn("a", "", "/shop", prompt, "The table has leap days.", "") + turn("b", "a", "/shop", "go on", "Done.", "")
		wantStatuses(t, read(t, "claude", write(t, t.TempDir(), "a.jsonl", chat)), "go on")
	}
}

func TestTheChatsOfRemovedWorktreesAreFound(t *testing.T) {
	r, home, gone := newRepository(t), t.TempDir(), t.TempDir()
	head := r.commit("Add the shop", "src/a.py")
	r.git("branch", "fix-vat")
	r.git("remote", "add", "origin", "git@example.com:acme/shop.git")
	t.Setenv("CLAUDE_CONFIG_DIR", home)
	t.Setenv("CODEX_HOME", home)
	status := func(hash string) string {
		return fmt.Sprintf(`{"type":"attachment","cwd":%q,"attachment":{"context":{"gitStatus":"Recent commits:\n%s Add"}}}`+"\n", gone+"/a", hash)
	}
	for name, text := range map[string]string{
		"1": turn("1", "", r.dir+"/.claude/worktrees/otter", "In the tool's own folder", "Done.", ""),
		"2": turn("2", "", r.dir+"/trees/otter", "In a folder within the repository", "Done.", ""),
		"3": status(head[:7]) + turn("3", "", gone+"/a", "At one of our commits", "Done.", ""),
		"4": turn("4", "", r.dir+"-vat", "On one of our branches", "Done.", `,"gitBranch":"fix-vat"`),
		"5": status("0123abc") + turn("5", "", gone+"/a", "At another project's commit", "Done.", ""),
		"6": turn("6", "", r.dir+"-old", "On anybody's main branch", "Done.", `,"gitBranch":"main"`),
	} {
		write(t, home, "projects/p/"+name+".jsonl", text)
	}
	past := read(t, "claude", r.dir)
	wantStatuses(t, past, "In the tool's own folder", "In a folder within the repository", "At one of our commits", "On one of our branches")
	for _, result := range past.Results {
		if fmt.Sprint(result.Files) != "[src/a.py]" {
			t.Errorf("got %s", describe(result))
		}
	}
	if !strings.Contains(fmt.Sprint(past.Notes), "not read: 2") {
		t.Errorf("noted %q", past.Notes)
	}

	meta := `","git":{"repository_url":"https://example.com/acme/shop"}}}`
	write(t, home, "sessions/a.jsonl", strings.Replace(fmt.Sprintf(codexChat, "/gone/.codex/worktrees/1a2b/store/export"), `"}}`, meta, 1))
	wantResults(t, read(t, "codex", r.dir), "2026-01-05||Stream the spreadsheet export|Keep the header|Rows are streamed.|export/sheet.go,export/row writer.go")
}
