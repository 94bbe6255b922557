package history

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
)

// readOutside returns, newest first, the commits that the session holds or has forgotten, and that a log lacks: those of other
// branches, and those that were rewritten. One that this clone has never had may be a colleague's, and is left out.
func (p *Past) readOutside(ctx context.Context, dir string, log []*commit) ([]*commit, error) {
	ids := p.stored.commitIDs()
	for _, c := range log {
		delete(ids, c.id)
	}
	isShallow := len(shallowEnds(dir)) > 0 // no branch leads to what lies beyond its ends
	var outside []*commit
	const idsPerCommand = 1000
	for some := range slices.Chunk(slices.Sorted(maps.Keys(ids)), idsPerCommand) {
		text, err := project.Git(ctx, dir, slices.Concat(logArguments, []string{"--no-walk"}, some, []string{"--"})...)
		if err != nil {
			return nil, err
		}
		found, err := parseLog(bufio.NewScanner(strings.NewReader(text)), func(int) {})
		if err != nil {
			return nil, err
		}
		unreachable, err := project.Git(ctx, dir, slices.Concat([]string{"rev-list", "--ignore-missing"}, some, []string{"--not", "--all", "--"})...)
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			c.isRewritten = !isShallow && strings.Contains(unreachable, c.id)
		}
		outside = append(outside, found...)
	}
	slices.SortStableFunc(outside, func(a, b *commit) int { return b.time.Compare(a.time) })
	return outside, nil
}

// markForgotten marks the commits that were forgotten, and their copies. An amend, a rebase or a cherry-pick gives the same
// words a new id, but keeps their date.
func (p *Past) markForgotten(commits []*commit) {
	words := func(c *commit) string { return fmt.Sprintln(c.time.Unix(), c.subject, c.body) }
	forgotten := map[string]bool{}
	for _, c := range commits {
		if p.stored.isForgotten(c.id) {
			forgotten[words(c)] = true
		}
	}
	for _, c := range commits {
		c.isForgotten = forgotten[words(c)]
	}
}
