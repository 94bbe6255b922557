package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxTasksOfCommit leaves out the commits that name many tasks, as their files cannot be given to any one.
	maxTasksOfCommit = 3
	// minOutcomeBytes is the size below which an outcome, such as "Done", does not say how the task went.
	minOutcomeBytes  = 80
	maxQuotedCommits = 3
)

var (
	taskID = pattern(`(?i)\b[a-z][a-z0-9_]*(?:-[a-z0-9]+)+(?:\.\d+)*\b`)
	closes = pattern(`(?im)^\W*(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|implement(?:s|ed)?|complete[sd]?)\b:? +([^\s,]+(?:, *[^\s,]+)*)`)
)

// task is a finished task of a board.
type task struct {
	event.Result
	// place names it in a message.
	place string
	// formerID is another name that commits may have for it.
	formerID    string
	files, tags []string
	// dates holds its dates as they are written, the most telling first.
	dates []string
}

// addTasks adds a board's tasks, each with what the commits that name it tell: boards rarely list files, and often
// close a task with a single word.
func (p *Past) addTasks(ctx context.Context, board string, tasks []task) error {
	var commitsOf map[string][]*commit
	if repository := project.Find(board); repository.IsRepository() && len(tasks) > 0 {
		// What the log lacks is for history git to tell.
		log := &Past{stored: p.stored, progress: p.progress}
		commits, _, err := log.readCommits(ctx, repository.Root)
		p.isPartial = log.isPartial
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			p.Faults = append(p.Faults, fmt.Errorf("the tasks' commits: %w", err))
		}
		commitsOf = link(commits, tasks)
	}
	for _, t := range tasks {
		var err error
		if t.Time, err = event.ParseTime("time", cmp.Or(t.dates...)); err != nil {
			p.Faults = append(p.Faults, fmt.Errorf("%s: %w", t.place, err))
			continue
		}
		t.absorb(commitsOf[t.TaskID])
		p.add(t.place, t.Result, t.files, t.tags)
	}
	return nil
}

// absorb takes over the files of a task's commits. If they are few, it also takes their messages and supersedes them,
// or a session that has the git log too would tell of the same work twice.
func (t *task) absorb(commits []*commit) {
	isUndone := func(c *commit) bool { return c.undoneBy != nil }
	if len(commits) > 0 && t.Status == "" && !slices.ContainsFunc(commits, func(c *commit) bool { return !isUndone(c) }) {
		t.Status = statusReverted
		t.Output = paragraphs(commits[len(commits)-1].undoneBy.asRevert(), t.Output)
	}
	commits = slices.DeleteFunc(slices.Clone(commits), isUndone)
	areFew, saysLittle := len(commits) <= maxQuotedCommits, len(t.Output) < minOutcomeBytes
	for i, c := range commits {
		t.files = append(t.files, c.changed()...)
		if areFew || saysLittle && i < maxQuotedCommits {
			subject := c.subject
			if strings.Contains(strings.ToLower(subject), strings.ToLower(t.Subject)) {
				subject = ""
			}
			t.Output = paragraphs(t.Output, subject, c.body)
		}
		if areFew && c.tasks == 1 && t.Status == "" {
			t.Supersedes = append(t.Supersedes, event.Key{Kind: event.KindResult, ID: c.id})
		}
	}
}

// keyword reads a status or a type, however it was typed.
func keyword(text string) string {
	return strings.ToLower(strings.Trim(norm.NFKC.String(text), " \t."))
}

// link gives each task the commits that name it in their subject, or after a word such as "Closes", oldest first.
func link(newestFirst []*commit, tasks []task) map[string][]*commit {
	named := map[string]string{}
	for _, t := range tasks {
		named[strings.ToLower(t.TaskID)], named[t.formerID] = t.TaskID, cmp.Or(named[t.formerID], t.TaskID)
	}
	commitsOf := map[string][]*commit{}
	for _, c := range slices.Backward(newestFirst) {
		text := c.subject
		for _, match := range closes().FindAllStringSubmatch(c.body, -1) {
			text += " " + match[1]
		}
		ids := map[string]bool{}
		for _, name := range taskID().FindAllString(strings.ToLower(text), -1) {
			if id := named[name]; id != "" {
				ids[id] = true
			}
		}
		if len(ids) > 0 && len(ids) <= maxTasksOfCommit && !c.isMerge && !c.isRevert && !c.isForgotten && c.whyNoise() == "" {
			c.tasks = len(ids)
			for id := range ids {
				commitsOf[id] = append(commitsOf[id], c)
			}
		}
	}
	return commitsOf
}
