package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/publisher/history/jsonlines"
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
	closes = pattern(`(?im)^\W*(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|implement(?:s|ed)?|complete[sd]?)\b:? +(\S+(?:, *\S+)*)`)
)

// task is a finished task of a board.
type task struct {
	event.Result
	// place names it in a message.
	place       string
	files, tags []string
	// dates holds its dates as they are written, the most telling first.
	dates []string
}

// addTasks adds a board's tasks, each with what the commits that name it tell: boards rarely list files, and often
// close a task with a single word.
func (p *Past) addTasks(ctx context.Context, board string, tasks []task) error {
	commitsOf := map[string][]*commit{}
	for _, t := range tasks {
		commitsOf[strings.ToLower(t.TaskID)] = nil
	}
	if repository := project.Find(board); repository.IsRepository && len(tasks) > 0 {
		commits, err := readLog(ctx, repository.Root, p.progress)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			p.Faults = append(p.Faults, fmt.Errorf("the tasks' commits: %w", err))
		}
		link(commits, commitsOf)
	}
	for _, t := range tasks {
		var err error
		if t.Time, err = jsonlines.Time(cmp.Or(t.dates...)); err != nil {
			p.Faults = append(p.Faults, fmt.Errorf("%s: %w", t.place, err))
			continue
		}
		commits, saysLittle := commitsOf[strings.ToLower(t.TaskID)], len(t.Output) < minOutcomeBytes
		for i, c := range commits {
			t.files = append(t.files, c.changed()...)
			if saysLittle && i < maxQuotedCommits {
				t.Output = paragraphs(t.Output, c.subject, c.body)
			}
		}
		p.add(t.place, t.Result, t.files, t.tags)
	}
	return nil
}

// link gives each task the commits that name it in their subject, or after a word such as "Closes", oldest first.
func link(newestFirst []*commit, commitsOf map[string][]*commit) {
	for _, c := range slices.Backward(newestFirst) {
		names := c.subject
		for _, match := range closes().FindAllStringSubmatch(c.body, -1) {
			names += " " + match[1]
		}
		ids := slices.DeleteFunc(taskID().FindAllString(strings.ToLower(names), -1), func(id string) bool {
			_, onBoard := commitsOf[id]
			return !onBoard
		})
		slices.Sort(ids)
		if ids = slices.Compact(ids); len(ids) > 0 && len(ids) <= maxTasksOfCommit && !c.isMerge && c.whyNoise() == "" {
			for _, id := range ids {
				commitsOf[id] = append(commitsOf[id], c)
			}
		}
	}
}
