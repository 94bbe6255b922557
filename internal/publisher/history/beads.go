package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var (
	// beadsMachinery lists the types of issue with which agents coordinate, and which are no work.
	beadsMachinery = strings.Fields("message molecule gate event agent role rig convoy merge-request slot")

	// The first three read how a reason for closing begins, and the last matches one that says no more than the status.
	closedAsNoise = pattern(`(?i)^\W*(?:closed as |closing as |rejected: )?(?:dup(?:e|licates?)?(?: of\b|\W*$|\s*[-:(]| \w+-\w)|merged into \w+-\w|garbage|` +
		`test (?:issue|bead|data|artifact)|created (?:by mistake|in error))`)
	closedAsSuperseded = pattern(`(?i)^\W*(?:closed |closing )?(?:as )?(?:supers?[cs]eded\b|(?:replaced|subsumed) by\b|in favou?r of\b|(?:moved to|consolidated into|folded into) .*\w-\w)`)
	closedAsUndone     = pattern(`(?i)^\W*(?:closed as |closing as )?(?:won'?t[ _-]?(?:fix|do|implement)|not[ _-](?:planned|needed|a bug|reproducible)|no longer (?:needed|relevant)|` +
		`obsolete|stale(?:\W*$|[^.\n]{0,30}[-:(—,;])|cancell?ed|abandoned|(?:rejected|reverted|invalid)\W*(?:$|[-:(—]))`)
	closedPlainly = pattern(`(?i)^\W*(?:closed|done|completed?|fixed|implemented)\W*$`)
)

func readBeads(ctx context.Context, past *Past, path string) error {
	board, err := past.openBeads(ctx, path)
	if err != nil {
		return err
	}
	past.Faults = board.faults
	var tasks []task
	superseded := map[string][]event.Key{}
	for _, issue := range past.latestIssues(board) {
		if reason := issue.whyNoise(); reason != "" {
			past.leaveOut(issue.id(), issue.text("title"), reason)
			past.withdraw(issue.id(), issue.changed())
			continue
		}
		tasks = append(tasks, issue.task())
		for _, successor := range issue.successors() {
			superseded[successor] = append(superseded[successor], event.Key{Kind: event.KindResult, ID: issue.id()})
		}
	}
	for i := range tasks {
		tasks[i].Supersedes = superseded[tasks[i].TaskID]
	}
	return past.addTasks(ctx, path, tasks)
}

// latestIssues returns each issue once. A merge can leave one in the file twice, and then its latest change counts.
func (p *Past) latestIssues(board *beadsBoard) (issues []beadsIssue) {
	places := map[string]int{}
	for _, line := range board.lines {
		issue := beadsIssue{board: board, fields: line.Fields(), place: fmt.Sprintf("%s, line %d", board.source, line.Line)}
		at, isRepeat := places[issue.id()]
		switch kind := issue.text("_type"); {
		case kind != "" && kind != "issue", issue.fields["_schema"] != nil:
		case issue.id() == "" || strings.TrimSpace(issue.text("title")) == "":
			p.Faults = append(p.Faults, fmt.Errorf("%s: an issue needs an id and a title", issue.place))
		case !isRepeat:
			places[issue.id()] = len(issues)
			issues = append(issues, issue)
		case !issue.changed().Before(issues[at].changed()):
			issues[at] = issue
		}
	}
	return issues
}

type beadsIssue struct {
	board *beadsBoard
	// fields has the names of [textfile.Object.Fields].
	fields map[string]json.RawMessage
	place  string
}

func (i beadsIssue) text(name string) string { return textfile.String(i.fields[name]) }
func (i beadsIssue) word(name string) string { return keyword(i.text(name)) }
func (i beadsIssue) flag(name string) bool   { return gjson.ParseBytes(i.fields[name]).Bool() }
func (i beadsIssue) id() string              { return strings.TrimSpace(i.text("id")) }

func (i beadsIssue) list(name string) []gjson.Result {
	return append(gjson.ParseBytes(i.fields[name]).Array(), i.board.details[name][i.id()]...)
}

// changed is zero if the issue has no date that can be read.
func (i beadsIssue) changed() (last time.Time) {
	for _, name := range []string{"updatedat", "closedat", "deletedat"} {
		if at, _ := event.ParseTime(name, i.text(name)); at.After(last) {
			last = at
		}
	}
	return last
}

// linked returns the issues that this one has a type of dependency on. Some releases had a field for it instead.
func (i beadsIssue) linked(dependencyType, field string) []string {
	ids := strings.Fields(i.text(field))
	for _, link := range i.list("dependencies") {
		// bd show gives the other issue itself.
		if keyword(cmp.Or(link.Get("type").Str, link.Get("dependency_type").Str)) == dependencyType {
			ids = append(ids, cmp.Or(link.Get("depends_on_id").String(), link.Get("id").String()))
		}
	}
	return ids
}

// successors returns the issues that took this one's place. bd supersede gives the link to the old issue, despite its name.
func (i beadsIssue) successors() []string {
	ids := i.linked("supersedes", "supersededby")
	if reason := i.text("closereason"); len(ids) == 0 && closedAsSuperseded().MatchString(reason) {
		return taskID().FindAllString(reason, 1)
	}
	return ids
}

func (i beadsIssue) whyNoise() string {
	switch status := i.word("status"); {
	case status == "tombstone":
		return "deleted"
	case !slices.Contains(i.board.finished, status):
		return "not finished"
	case slices.Contains(beadsMachinery, i.word("issuetype")), i.flag("ephemeral"), i.flag("istemplate"), strings.Contains(i.word("id"), "-wisp-"):
		return "no work"
	case closedAsNoise().MatchString(i.text("closereason")), closedAsNoise().MatchString(status), len(i.linked("duplicates", "duplicateof")) > 0:
		return "duplicate or mistake"
	}
	return ""
}

func (i beadsIssue) task() task {
	t := task{place: i.place, dates: []string{i.text("closedat"), i.text("updatedat"), i.text("createdat")}}
	reason := i.text("closereason")
	if closedPlainly().MatchString(reason) {
		reason = ""
	}
	t.Status = cmp.Or(statusOf(reason), statusOf(i.word("status")))
	if successors := i.successors(); len(successors) > 0 && t.Status != statusSuperseded {
		t.Status = statusSuperseded
		reason = paragraphs("Superseded by "+strings.Join(successors, ", ")+".", reason)
	}
	outcome := []string{reason, i.text("notes")}
	for _, comment := range i.list("comments") {
		outcome = append(outcome, cmp.Or(comment.Str, comment.Get("text").Str))
	}
	t.TaskID, t.Subject = i.id(), i.text("title")
	t.Description = paragraphs(i.text("description"), labelled("Design", i.text("design")), labelled("Acceptance criteria", i.text("acceptancecriteria")))
	t.Output = paragraphs(outcome...)
	for _, label := range i.list("labels") {
		t.tags = append(t.tags, cmp.Or(label.Get("label").Str, label.String()))
	}
	return t
}

const statusSuperseded = "superseded"

// statusOf reads a board's status, or a reason for closing. It is empty if the work was done.
func statusOf(text string) string {
	switch {
	case closedAsSuperseded().MatchString(text):
		return statusSuperseded
	case closedAsUndone().MatchString(text):
		return "not done"
	}
	return ""
}
