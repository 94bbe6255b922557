package history

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const someIssues = `{"id":"s-1","title":"Round VAT","status":"open"}
{"id":"s-1","title":"Round VAT","description":"Off by a cent.","design":"Per line.","status":"closed","close_reason":"Done","closed_at":"2025-03-04T23:00:00-08:00","labels":["tax"],"comments":[{"text":"Half-even."}]}
<<<<<<< HEAD
{"id":"s-2","title":"Use Redis","status":"Closed.","close_reason":"Won't fix: it is flushed at each deploy","updated_at":"2025-01-02T10:00:00Z"}
{"id":"s-3","title":"Round VAT again","status":"closed","close_reason":"Duplicate of s-1"}
{"id":"s-4","title":"Hello","status":"closed","ephemeral":1}
{"id":"s-5","title":"Later","status":"blocked"}
{"id":"s-6","title":"When?","status":"closed","closed_at":"01/02/2025"}
{"title":"No id","status":"closed"}
{"_type":"memory","key":"k","value":"v"}
`

func TestBeads(t *testing.T) {
	for name, text := range map[string]string{"plain": someIssues, "from Windows": "\uFEFF" + strings.ReplaceAll(someIssues, "\n", "\r\n")} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, ".beads/issues.jsonl", text)
			past := read(t, "beads", dir)
			wantResults(t, past,
				"2025-01-02|not done|Use Redis||Won't fix: it is flushed at each deploy|",
				"2025-03-04||Round VAT|Off by a cent.\n\nDesign:\nPer line.|Half-even.|")
			wantFaults(t, past, "line 3", "line 9: an issue needs an id", "line 8: time")
			if tags := past.Results[1].Tags; len(past.LeftOut) != 3 || !reflect.DeepEqual(tags, []string{"beadsissue", "tax"}) {
				t.Errorf("left out %v, and tagged %v", past.LeftOut, tags)
			}
		})
	}
}

const backlogTask = `---
id: SHOP-1.10
title: 'Export: stream rows'
status: Shipped
assignee: [@someone, @else]
created_date: 2025-01-01
updated_date: '2025-02-03 10:15'
modified_files: [export/sheet.go]
---

## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
Wide reports stall.
## Notes
Only above 100 columns.
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [x] #1 Memory is flat
<!-- AC:END -->

## Definition of Done
- [x] #1 Tests pass

## Implementation Plan
1. Measure

## Implementation Notes
The writer buffered.

## Final Summary
Rows are streamed.
`

func TestBacklog(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "backlog.config.yml", "backlog_directory: plans\nstatuses: [Open, Shipped]\n")
	write(t, dir, "plans/tasks/a.md", strings.ReplaceAll(backlogTask, "\n", "\r\n"))
	write(t, dir, "plans/tasks/b.md", "---\nid: SHOP-2\ntitle: Later\nstatus: Open\n---\n")
	write(t, dir, "plans/tasks/c.md", "---\nid: SHOP-3\ntitle: [unclosed\n---\n")
	write(t, dir, "plans/tasks/readme.md", "Tasks live here.")
	write(t, dir, "plans/completed/d.md", "---\nid: 4\ntitle: Plain #7\ncreated_date: 2024-12-24\n---\nJust text.\n## Implementation Plan (Optional)\nDo it.")
	write(t, dir, "plans/archive/tasks/e.md", "---\nid: shop-1.10\ntitle: An earlier one\nstatus: Done\nupdated_date: 2026-01-01\n---\n")
	past := read(t, "backlog", dir)
	wantResults(t, past,
		"2024-12-24||Plain #7|Just text.|Plan:\nDo it.|",
		"2025-02-03||Export: stream rows|Wide reports stall.\n## Notes\nOnly above 100 columns.\n\nAcceptance criteria:\n- Memory is flat|"+
			"Rows are streamed.\n\nThe writer buffered.|export/sheet.go")
	wantFaults(t, past, "c.md")
}

func TestATaskTakesOverItsCommits(t *testing.T) {
	r := newRepository(t)
	own := r.commit("Fix the rounding (S-1)\n\nDecimal replaces float.", "tax/round.py")
	r.commit("Test both\n\nCloses s-1, s-2", "tax/round_test.py")
	r.commit("Start on s-1.2 and s-10\n\nFound during s-1", "other.py")
	write(t, r.dir, ".beads/issues.jsonl", someIssues)
	task := read(t, "beads", filepath.Join(r.dir, ".beads")).Results[1]
	if !reflect.DeepEqual(task.Files, []string{"tax/round.py", "tax/round_test.py"}) || !strings.Contains(task.Output, "Decimal replaces float.") ||
		!reflect.DeepEqual(task.Supersedes, []event.Key{{Kind: event.KindResult, ID: own}}) {
		t.Errorf("got %q, which supersedes %v", describe(task), task.Supersedes)
	}
}

func TestABeadsBoardMayBeAnArray(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "issues.jsonl", "[\n {\n  \"id\": \"a-1\", \"title\": \"Round VAT\",\n  \"status\": \"closed\", \"closed_at\": \"2025-03-05\"\n }\n]\n")
	past := read(t, "beads", dir)
	wantResults(t, past, "2025-03-05||Round VAT|||")
	wantFaults(t, past)
}

// issue writes a line for an issue that was closed on a day of March. Its title is its id.
func issue(id string, day int, more string) string {
	return fmt.Sprintf(`{"id":%q,"title":%[1]q,"status":"closed","updated_at":"2025-03-%02dT12:00:00Z"%s}`+"\n", id, day, more)
}

func TestIssuesThatWereClosedWithoutTheirWork(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, ".beads/config.yaml", "# status.custom: \"review:done\"\nstatus:\n  custom: \"review:active,shipped:done,wontfix:done\"\n")
	write(t, dir, ".beads/issues.jsonl",
		issue("s-1", 1, `,"dependencies":[{"depends_on_id":"s-9","type":"supersedes"}]`)+
			issue("s-2", 2, `,"close_reason":"Superseded by s-9, which is simpler"`)+
			issue("s-3", 3, `,"dependencies":[{"depends_on_id":"s-9","type":"duplicates"}]`)+
			issue("s-4", 4, `,"duplicate_of":"s-9"`)+
			issue("s-5", 5, `,"close_reason":"Stale backlog — no longer of use"`)+
			issue("s-6", 6, `,"status":"shipped"`)+issue("s-7", 7, `,"status":"wontfix"`)+issue("s-8", 8, `,"status":"review"`)+
			issue("s-9", 20, `,"close_reason":"Replaced the timer, and removed a duplicate of it"`)+issue("s-9", 10, `,"status":"open"`))
	past := read(t, "beads", dir)
	wantStatuses(t, past, "superseded: s-1", "superseded: s-2", "not done: s-5", "s-6", "not done: s-7", "s-9")
	if got := fmt.Sprint(past.Results[5].Supersedes); got != "[{result s-1} {result s-2}]" {
		t.Errorf("the successor supersedes %s", got)
	}
}

func TestAReopenedTaskIsWithdrawnButNotByAnOlderBoard(t *testing.T) {
	task := "---\nid: s-1\ntitle: Round VAT\nstatus: %s\nupdated_date: 2025-03-%02d\n---\n"
	for source, save := range map[string]func(dir, status string, day int){
		"beads": func(dir, status string, day int) {
			write(t, dir, "issues.jsonl", issue("s-1", day, `,"status":"`+status+`"`))
		},
		"backlog": func(dir, status string, day int) { write(t, dir, "tasks/a.md", fmt.Sprintf(task, status, day)) },
	} {
		dir := t.TempDir()
		save(dir, "done", 10)
		stored := storing(read(t, source, dir))
		for day, want := range map[int]int{5: 0, 15: 1} {
			save(dir, "open", day)
			withdrawn := readFor(t, stored, source, dir).Withdrawn
			save(dir, "done", day)
			if sent := readFor(t, stored, source, dir).New(); len(withdrawn) != want || len(sent) != want {
				t.Errorf("%s of day %d withdrew %v, and sent %v", source, day, withdrawn, sent)
			}
		}
	}
}

func TestATaskWhoseCommitsWereAllRevertedIsAFailure(t *testing.T) {
	r := newRepository(t)
	first := r.commit("Retry at once (s-1)", "send.py")
	r.commit("Revert \"Retry at once (s-1)\"\n\nThis reverts commit "+first+".\n\nPartners blocked us.", "send.py")
	write(t, r.dir, ".beads/issues.jsonl", issue("s-1", 1, ""))
	wantResults(t, read(t, "beads", r.dir), "2025-03-01|reverted|s-1||Reverted on 2025-03-02. Partners blocked us.|")
}

func TestABeadsBackupIsReadWholeAndSaidToBeOld(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"issues.jsonl":              issue("s-0", 1, ""),
		"backup/issues.jsonl":       issue("s-1", 2, `,"status":"shipped"`) + issue("s-2", 3, ""),
		"backup/labels.jsonl":       `{"issue_id":"s-1","label":"tax"}`,
		"backup/comments.jsonl":     `{"issue_id":"s-1","text":"Half-even."}`,
		"backup/dependencies.jsonl": `{"issue_id":"s-2","depends_on_id":"s-1","type":"duplicates"}`,
		"backup/config.jsonl":       `{"key":"status.custom","value":"shipped:done"}`,
	} {
		write(t, dir, ".beads/"+name, text)
	}
	past := read(t, "beads", dir)
	wantResults(t, past, "2025-03-02||s-1||Half-even.|")
	if got := fmt.Sprint(past.Results[0].Tags, past.Notes); !strings.Contains(got, "[beadsissue tax]") || !strings.Contains(got, "ends on 2025-03-03") {
		t.Errorf("got %s", got)
	}
}

func TestABeadsDatabaseBeatsALeftoverExport(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for bd is a shell script")
	}
	dir, programs := t.TempDir(), t.TempDir()
	write(t, dir, ".beads/issues.jsonl", issue("s-1", 1, ""))
	write(t, dir, ".beads/embeddeddolt/data", "")
	t.Setenv("PATH", programs)
	past := read(t, "beads", dir)
	if wantStatuses(t, past, "s-1"); !strings.Contains(fmt.Sprint(past.Notes), "bd export") {
		t.Errorf("noted %q", past.Notes)
	}
	script := "#!/bin/sh\ncase $2 in export) echo '" + issue("s-2", 2, `,"status":"shipped"`) + "';; *) echo shipped:done;; esac\n"
	if err := os.Chmod(write(t, programs, "bd", script), 0o700); err != nil {
		t.Fatal(err)
	}
	wantStatuses(t, read(t, "beads", dir), "s-2")
}

func TestBacklogIsReadAsItsOwnProgramReadsIt(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "backlog/config.yml", "default_editor: \"C:\\Users\\x\\code.exe\"\nstatuses:\n  - Open\n  - Shipped\nonStatusChange: 'echo 'it''\n")
	for i, date := range []string{"03-02-25", "04/02/25", "'05.02.25'"} {
		write(t, dir, fmt.Sprintf("backlog/tasks/%d.md", i), fmt.Sprintf("---\nid: t-%d\ntitle: Scanner: step %[1]d\nstatus: Shipped\ncreated_date: %s\n---\n", i, date))
	}
	wantResults(t, read(t, "backlog", dir), "2025-02-03||Scanner: step 0|||", "2025-02-04||Scanner: step 1|||", "2025-02-05||Scanner: step 2|||")
}
