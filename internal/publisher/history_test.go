package publisher

import (
	"fmt"
	"testing"
)

func TestHistorySendsOnlyWhatIsNew(t *testing.T) {
	b := newBed(t)
	issue := func(id, reason string) string {
		return fmt.Sprintf(`{"id":%q,"title":"Round VAT","status":"closed","closed_at":"2025-03-04","close_reason":%q}`+"\n", id, reason)
	}
	board := b.file("issues.jsonl", issue("s-1", "Per line")+"damaged\n"+issue("s-2", "A secret")+issue("s-3", "The board's word"))
	history := func(flags ...string) outcome {
		return b.run(append([]string{"history", "beads", "-s", "s", board}, flags...)...)
	}
	b.publish("task.result", `{"session_id":"s","task_id":"s-3","output":"The agent's word"}`)

	history("--dry-run").prints("store  s-1  2025-03-04  Round VAT", "Would store 2 results")
	first := history()
	first.prints("Stored 2 results in session s; 1 unchanged, 1 unreadable")
	first.fails(0, "issues.jsonl, line 2")
	history().prints("Stored 0 results")
	b.run("get", "-s", "s", "--kind", "result", "s-3").prints("The agent's word")

	b.publish("task.forget.s", `{"id":"s-2"}`)
	b.file("issues.jsonl", issue("s-1", "Per line, half-even")+issue("s-2", "A secret"))
	history().prints("Stored 1 result ")
	b.run("task", "-s", "s", "--wait", "Round VAT").prints("half-even", "2025-03-04")
	b.publish("task.forget.s", `{"all":true}`)
	history("--json").prints(`"stored":2`)
}

func TestHistoryRefusesWhatItCannotRead(t *testing.T) {
	b := newBed(t)
	b.run("history", "jira", ".").fails(2, "use git, beads")
	b.run("history", "beads", b.folder).fails(exitInvalid, "bd export")
	b.run("history", "backlog", b.folder).fails(exitInvalid, "backlog/tasks")
	b.run("history", "beads", b.file("board.csv", "id,title\n")).fails(exitInvalid, "line 1", "nothing in")
	b.run("history", "claude", b.folder).fails(2, "--session")
	b.run("history", "claude", "-s", "s", b.folder).fails(exitInvalid, "found no chats")
}
