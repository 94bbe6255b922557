package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/publisher/history/jsonlines"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var (
	beadsFiles = []string{"issues.jsonl", "beads.jsonl", "backup/issues.jsonl"}
	// beadsMachinery lists the types of issue with which agents coordinate, and which are no work.
	beadsMachinery = strings.Fields("message molecule gate event agent role rig convoy merge-request slot")

	// The first two read how a reason for closing begins, and the third matches one that says no more than the status.
	closedAsNoise  = pattern(`(?i)^\W*(?:closed as |closing as )?(?:dup(?:e|licate)?(?: of\b|\W*$|\s*[-:(])|garbage|test (?:issue|bead|data|artifact)|created (?:by mistake|in error))`)
	closedAsUndone = pattern(`(?i)^\W*(?:closed as |closing as )?(?:won'?t[ _-]?(?:fix|do|implement)|not planned|not needed|no longer (?:needed|relevant)|obsolete|stale\W*(?:$|[-:(])|cancell?ed|abandoned)`)
	closedPlainly  = pattern(`(?i)^\W*(?:closed|done|completed?|fixed|implemented)\W*$`)
)

func readBeads(ctx context.Context, past *Past, path string) error {
	file, err := findBeads(path)
	if err != nil {
		return err
	}
	objects, faults := readIssues(file)
	past.Faults = faults
	// A merge can leave an issue in the file twice, and then its last line counts.
	var tasks []task
	seen := map[string]bool{}
	for _, object := range slices.Backward(objects) {
		issue := beadsIssue(object.Fields())
		id, title, place := strings.TrimSpace(issue.text("id")), issue.text("title"), fmt.Sprintf("%s, line %d", file, object.Line)
		switch kind := issue.text("_type"); {
		case kind != "" && kind != "issue", issue["_schema"] != nil, seen[id]:
		case id == "" || strings.TrimSpace(title) == "":
			past.Faults = append(past.Faults, fmt.Errorf("%s: an issue needs an id and a title", place))
		case issue.whyNoise() != "":
			past.leaveOut(id, title, issue.whyNoise())
		default:
			tasks = append(tasks, issue.task(id, place))
		}
		seen[id] = id != ""
	}
	slices.Reverse(tasks)
	return past.addTasks(ctx, file, tasks)
}

// readIssues takes any layout, such as the array of bd list --json. Of a damaged file it takes the lines that are whole.
func readIssues(path string) ([]textfile.Object, []error) {
	if file, err := textfile.Open(path); err == nil {
		if objects, err := file.Objects(); err == nil {
			return objects, nil
		}
	}
	return jsonlines.Read(path, 0)
}

func findBeads(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return path, nil
	}
	for _, dir := range []string{filepath.Join(path, ".beads"), path} {
		for _, name := range beadsFiles {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", fmt.Errorf("%s has no .beads/issues.jsonl: write the board to a file with bd export -o issues.jsonl, and name that", path)
}

// beadsIssue has an issue's fields, by the names of [textfile.Object.Fields].
type beadsIssue map[string]json.RawMessage

func (i beadsIssue) text(name string) string { return textfile.String(i[name]) }
func (i beadsIssue) word(name string) string { return keyword(i.text(name)) }

func (i beadsIssue) whyNoise() string {
	switch status := i.word("status"); {
	case status == "tombstone":
		return "deleted"
	case status != "closed" && status != "done":
		return "not finished"
	case slices.Contains(beadsMachinery, i.word("issuetype")), gjson.ParseBytes(i["ephemeral"]).Bool(), gjson.ParseBytes(i["istemplate"]).Bool(),
		strings.Contains(i.word("id"), "-wisp-"):
		return "no work"
	case closedAsNoise().MatchString(i.text("closereason")):
		return "duplicate or mistake"
	}
	return ""
}

func (i beadsIssue) task(id, place string) task {
	t := task{place: place, dates: []string{i.text("closedat"), i.text("updatedat"), i.text("createdat")}}
	reason := i.text("closereason")
	if closedPlainly().MatchString(reason) {
		reason = ""
	}
	outcome := []string{reason, i.text("notes")}
	for _, comment := range gjson.ParseBytes(i["comments"]).Array() {
		outcome = append(outcome, cmp.Or(comment.Str, comment.Get("text").Str))
	}
	t.Result = event.Result{
		TaskID: id, Subject: i.text("title"), Output: paragraphs(outcome...),
		Description: paragraphs(i.text("description"), labelled("Design", i.text("design")), labelled("Acceptance criteria", i.text("acceptancecriteria"))),
	}
	if closedAsUndone().MatchString(reason) {
		t.Status = "not done"
	}
	for _, label := range gjson.ParseBytes(i["labels"]).Array() {
		t.tags = append(t.tags, label.String())
	}
	return t
}
