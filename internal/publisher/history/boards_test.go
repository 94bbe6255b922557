package history

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const beadsBoard = `{"id":"s-1","title":"Round VAT","status":"open"}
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
	for name, text := range map[string]string{"plain": beadsBoard, "from Windows": "\uFEFF" + strings.ReplaceAll(beadsBoard, "\n", "\r\n")} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, ".beads/issues.jsonl", text)
			past := read(t, "beads", dir)
			wantResults(t, past,
				"2025-01-02|not done|Use Redis||Won't fix: it is flushed at each deploy|",
				"2025-03-05||Round VAT|Off by a cent.\n\nDesign:\nPer line.|Half-even.|")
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
	write(t, r.dir, ".beads/issues.jsonl", beadsBoard)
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
