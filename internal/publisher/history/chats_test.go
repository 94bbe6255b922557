package history

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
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
