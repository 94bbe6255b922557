package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var reverts = pattern(`This reverts commit ([0-9a-f]{12})[0-9a-f]*\.?`)

func readGit(ctx context.Context, past *Past, dir string) error {
	commits, err := readLog(ctx, dir, past.progress)
	if err != nil {
		return err
	}
	if shallow, _ := project.Git(ctx, dir, "rev-parse", "--is-shallow-repository"); shallow == "true\n" && len(commits) > 0 {
		// Git shows the commit at which such a clone ends as if it had added every file.
		last := commits[len(commits)-1]
		commits = commits[:len(commits)-1]
		past.Faults = append(past.Faults, fmt.Errorf("commit %s and those before it: the clone is shallow; run git fetch --unshallow", last.id))
	}
	undoneBy := findReverts(commits)
	told := map[string]bool{}
	for _, c := range slices.Backward(commits) {
		reason := c.whyNoise()
		subject, body := c.subject, c.body
		if c.isMerge && isMergeSubject(subject) {
			// A forge puts the title of the pull request where the body begins.
			if subject, body = splitMessage(body); subject == "" || body == "" && told[subject] {
				reason = "merge"
			}
		}
		// Scripts write the same message again and again, and a cherry-pick copies one.
		message := paragraphs(subject, body)
		if reason == "" && told[message+strings.Join(c.changed(), "\n")] {
			reason = "repeat"
		}
		if reason != "" {
			past.leaveOut(c.id, c.subject, reason)
			continue
		}
		told[subject], told[message+strings.Join(c.changed(), "\n")] = true, true
		result := event.Result{TaskID: c.id, Subject: subject, Output: body, Time: c.time}
		if revert := undoneBy[c.id]; revert != nil {
			why := reverts().ReplaceAllString(revert.body, "")
			result.Status, result.Output = "reverted", paragraphs("Reverted on "+revert.time.Format(time.DateOnly)+". "+strings.TrimSpace(why), body)
		}
		past.add("commit "+c.id, result, c.changed(), nil)
	}
	return nil
}

// findReverts returns the commit that undid each commit. A revert that was itself undone does not count.
func findReverts(newestFirst []*commit) map[string]*commit {
	undoneBy := map[string]*commit{}
	for _, c := range newestFirst {
		if undoneBy[c.id] == nil && strings.Contains(c.body, "This reverts") {
			for _, match := range reverts().FindAllStringSubmatch(c.body, -1) {
				undoneBy[match[1]] = c
			}
		}
	}
	return undoneBy
}
