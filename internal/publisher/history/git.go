package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func readGit(ctx context.Context, past *Past, dir string) error {
	commits, rewritten, err := past.readCommits(ctx, dir)
	if err != nil {
		return err
	}
	for _, id := range rewritten {
		past.withdraw(id, time.Time{})
	}
	past.describeChanges(ctx, dir, commits)
	told := map[string]bool{}
	for _, c := range slices.Backward(commits) {
		reason := c.whyNoise()
		subject, body := c.subject, c.body
		if c.isMerge && isMergeSubject(subject) {
			// A forge puts the title of the pull request where the body begins.
			if subject, body = splitMessage(body); subject == "" || body == "" && told[subject] {
				reason = "merge"
			}
		} else if c.isMerge && body == "" && told[requestSuffix().ReplaceAllString(subject, "")] {
			reason = "merge"
		}
		// Scripts write the same message again and again, and a cherry-pick copies one.
		work := paragraphs(subject, body) + strings.Join(c.changed(), "\n")
		if reason == "" && told[work] {
			reason = "repeat"
		}
		if c.isForgotten {
			told[work] = true
			told[subject] = true
			past.leaveOut(c.id, "", "forgotten")
			continue
		}
		if reason != "" {
			past.leaveOut(c.id, c.subject, reason)
			continue
		}
		result := event.Result{TaskID: c.id, Subject: subject, Output: body, Time: c.time}
		if c.undoneBy != nil {
			result.Status = statusReverted
			result.Output = paragraphs(c.undoneBy.asRevert(), body)
		} else { // once it is reverted, the same message is news again
			told[work] = true
		}
		told[subject] = true
		result.Output = paragraphs(result.Output, c.changedLine())
		past.add("commit "+c.id, result, c.changed(), nil)
	}
	return nil
}

// readCommits returns a folder's log, with what the session and the clone's other branches tell of each commit. It also returns
// the ids of the session's commits that were rewritten.
func (p *Past) readCommits(ctx context.Context, dir string) (log []*commit, rewritten []string, err error) {
	if log, err = p.readLog(ctx, dir); err != nil {
		return nil, nil, err
	}
	outside, err := p.readOutside(ctx, dir, log)
	if err != nil {
		return nil, nil, err
	}
	p.markForgotten(slices.Concat(outside, log))
	// A revert on another branch counts, or a worktree that lags behind would store the work as done again.
	var standing []*commit
	for _, c := range outside {
		if c.isRewritten {
			rewritten = append(rewritten, c.id)
		} else {
			standing = append(standing, c)
		}
	}
	markReverts(ctx, dir, append(standing, log...))
	return log, rewritten, nil
}

func isHash(text string) bool {
	return len(text) >= shortestHash && strings.Trim(text, "0123456789abcdef") == ""
}
