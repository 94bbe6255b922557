package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

var (
	// A revert names its target by the hash, by the number of its pull request, or by its subject in quotes.
	revertsCommit  = pattern(`(?im)(?:This reverts|^\W*Reverts?) (?:merge )?(?:commits? )?([0-9a-f]{7,64}\b(?:(?:,| and|, and) [0-9a-f]{7,64}\b)*)`)
	revertsRequest = pattern(`(?im)^\W*(?:This )?Reverts? (?:PR |pull request |merge request )?(?:[\w./-]*[#!]|https://\S+/(?:pull|merge_requests)/)(\d+)\b`)
	revertsSubject = pattern(`(?i)^(?:revert(?:\([^)]*\))?:? +)+(?:"(.+)"|(.+?))(?: \(#\d+\))*$`)
	revertsInPart  = pattern(`(?i)\bpart(?:ial(?:ly)?|ly|s? of)\b[^.\n]{0,40}\brevert|\brevert[^."\n]{0,70}\b(?:partially|partly|in part)\b`)
	// namesOnly matches the sentences in which git and the forges name the target.
	namesOnly = pattern(`(?im)^(?:This reverts commit \w+(?: \(.*\)|, reversing\s+changes made to \w+)?|Reverts \S+\d)(?:\.|$)`)
	// requestNumber matches how a forge marks the commit that a pull request became.
	requestNumber = pattern(`\(#(\d+)\)$|^Merge pull request #(\d+) |(?m:^See merge request \S*!(\d+)$)`)
	requestSuffix = pattern(`(?: \(#\d+\))+$`)
)

// shortestHash is the fewest digits that git gives a commit.
const shortestHash = 7

const statusReverted = "reverted"

// markReverts gives each commit the one that undid it. A revert that was itself undone does not count.
func markReverts(ctx context.Context, dir string, newestFirst []*commit) {
	byID := map[string]*commit{}
	for _, c := range newestFirst {
		byID[c.id] = c
	}
	for i, c := range newestFirst {
		message := c.subject + "\n" + c.body
		if c.undoneBy != nil || !strings.Contains(strings.ToLower(message), "revert") || revertsInPart().MatchString(message) {
			continue
		}
		for _, target := range c.reverted(newestFirst[i+1:]) {
			target.undoneBy = c
			c.isRevert = true
			if !target.isMerge {
				continue
			}
			merged, _ := project.Git(ctx, dir, "rev-list", target.id+"^1.."+target.id, "--") // without them, only the merge is undone
			for hash := range strings.FieldsSeq(merged) {
				if member := byID[hash[:idLength]]; member != nil {
					member.undoneBy = c
				}
			}
		}
	}
}

// reverted returns those of the earlier commits that a commit says it reverts, by the surest way in which it names any.
func (c *commit) reverted(earlier []*commit) (targets []*commit) {
	add := func(is func(*commit) bool) {
		if at := slices.IndexFunc(earlier, is); at >= 0 {
			targets = append(targets, earlier[at])
		}
	}
	message := c.subject + "\n" + c.body
	for _, match := range revertsCommit().FindAllStringSubmatch(message, -1) {
		for hash := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(match[1], ",", ""))) {
			if len(hash) >= shortestHash {
				add(func(other *commit) bool { return strings.HasPrefix(other.id, hash[:min(len(hash), idLength)]) })
			}
		}
	}
	// A squashed branch lists its own commits, whose reverts are of no concern here.
	if len(targets) > 0 || !strings.HasPrefix(strings.ToLower(c.subject), "revert") {
		return targets
	}
	for _, match := range revertsRequest().FindAllStringSubmatch(message, -1) {
		add(func(other *commit) bool { return other.isRequest(match[1]) })
	}
	if match := revertsSubject().FindStringSubmatch(c.subject); match != nil && len(targets) == 0 {
		quoted := match[1] + match[2]
		add(func(other *commit) bool {
			rest, isQuoted := strings.CutPrefix(other.subject, quoted)
			return isQuoted && requestSuffix().ReplaceAllString(rest, "") == "" && !other.time.After(c.time)
		})
	}
	return targets
}

func (c *commit) isRequest(number string) bool {
	for _, text := range []string{c.subject, c.body} {
		if strings.Contains(text, number) && (text == c.subject || c.isMerge) && slices.Contains(requestNumber().FindStringSubmatch(text), number) {
			return true
		}
	}
	return false
}

// asRevert says when a revert was made, and why.
func (c *commit) asRevert() string {
	when := "Reverted on " + c.time.Format(time.DateOnly) + "."
	if c.isForgotten {
		return when
	}
	return when + " " + withoutMarkup(namesOnly().ReplaceAllString(c.body, ""))
}
