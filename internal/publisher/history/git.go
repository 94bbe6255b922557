package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func readGit(ctx context.Context, past *Past, dir string) error {
	commits, err := past.readLog(ctx, dir)
	if err != nil {
		return err
	}
	if err := past.withdrawRewritten(ctx, dir, commits); err != nil {
		return err
	}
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
		message := paragraphs(subject, body)
		if reason == "" && told[message+strings.Join(c.changed(), "\n")] {
			reason = "repeat"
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
			told[message+strings.Join(c.changed(), "\n")] = true
		}
		told[subject] = true
		past.add("commit "+c.id, result, c.changed(), nil)
	}
	return nil
}

// withdrawRewritten takes back the stored commits that an amend, a rebase or a reset has left on no branch or tag. Those
// that this clone has never had may be a colleague's, and stay.
func (p *Past) withdrawRewritten(ctx context.Context, dir string, commits []*commit) error {
	if len(shallowEnds(dir)) > 0 {
		return nil // no branch leads to what lies beyond its ends
	}
	inLog := map[string]bool{}
	for _, c := range commits {
		inLog[c.id] = true
	}
	var others []string
	for id := range p.stored.results {
		if !inLog[id] && p.stored.holds(id, commitTag) && isHash(id) {
			others = append(others, id)
		}
	}
	slices.Sort(others)
	const idsPerCommand = 1000
	for some := range slices.Chunk(others, idsPerCommand) {
		lost, err := project.Git(ctx, dir, slices.Concat([]string{"rev-list", "--ignore-missing"}, some, []string{"--not", "--all", "--"})...)
		if err != nil {
			return err
		}
		for hash := range strings.FieldsSeq(lost) {
			if _, isAmong := slices.BinarySearch(some, hash[:idLength]); isAmong {
				p.withdraw(hash[:idLength], time.Time{})
			}
		}
	}
	return nil
}

func isHash(text string) bool {
	return len(text) >= shortestHash && strings.Trim(text, "0123456789abcdef") == ""
}
