package publisher

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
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

func TestHistoryDoesNotBringBackAnErasedTurn(t *testing.T) {
	turn := func(id, prompt, answer string) string {
		return fmt.Sprintf(`{"type":"user","promptId":%q,"timestamp":"2025-03-04T10:00:00Z","message":{"content":%q}}
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Edit","input":{"file_path":"/a.md"}},{"type":"text","text":%q}]}}
`, id, prompt, answer)
	}
	for _, forget := range [][]string{{transcript.TurnID("1")}, {"--all"}} {
		b := newBed(t)
		chat := turn("1", "Draft the severance letter for the warehouse", "It offers eleven weeks.")
		file := b.file("chat.jsonl", chat)
		b.run("history", "claude", "-s", "s", file).prints("Stored 1 result")
		b.run(append([]string{"forget", "-s", "s", "--erase"}, forget...)...).prints()
		b.run("forget", "-s", "s", "--all").prints()
		b.file("chat.jsonl", chat+strings.ReplaceAll(turn("2", "yes, do that", "It is sent."), "2025", "2999"))
		b.run("history", "claude", "-s", "s", file).prints("Stored 1 result", "forgotten: 1")
		if exported := b.run("export", "-s", "s").prints("It is sent"); strings.Contains(exported, "severance") {
			t.Errorf("after forgetting %s: %s", forget, exported)
		}
		b.run("history", "claude", "-s", "s", "--restore", file).prints("Stored 2 results")
	}
}

func TestHistoryWithdrawsAReopenedIssueUntilItIsClosedAgain(t *testing.T) {
	b := newBed(t)
	for day, step := range [][2]string{{"closed", "Stored 1 result"}, {"open", "1 withdrawn"}, {"closed", "Stored 1 result"}} {
		board := b.file("issues.jsonl", fmt.Sprintf(`{"id":"s-1","title":"Round VAT","status":%q,"updated_at":"2025-03-0%d"}`, step[0], day+1))
		b.run("history", "beads", "-s", "s", board).prints(step[1])
		if got := b.run("get", "-s", "s", "--kind", "result", "s-1"); (got.code == 0) != (step[0] == "closed") {
			t.Errorf("while it is %s: %+v", step[0], got)
		}
	}
}

func TestHistoryNamesWhatWasStoredWithItsSecret(t *testing.T) {
	b := newBed(t)
	const reason = "Set DB_PASSWORD=Xk3Lm9Qp" + "2Rs7Tv4Wz8Ab"
	b.publish("task.result.s", `{"task_id":"s-1","subject":"Connect","output":"`+reason+`","time":"2025-03-04","tags":["beadsissue"]}`)
	board := b.file("issues.jsonl", `{"id":"s-1","title":"Connect","status":"closed","closed_at":"2025-03-04","close_reason":"`+reason+`"}`)
	b.run("history", "beads", "-s", "s", "--dry-run", board).fails(0, "forget --erase -s s s-1")
}
