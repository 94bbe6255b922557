package enrich

import (
	"context"

	"github.com/taskbrief/taskbrief/index/search"
)

// maxLinks bounds the hits that only come with another.
const maxLinks = 3

// takeLinks puts after each hit the later documents that name it or reword it, since they may say that it no longer holds.
// They go beyond max_results. In a full budget, weaker hits make room for them.
func (s *selection) takeLinks(ctx context.Context) error {
	for at, taken := 0, 0; at < len(s.findings) && taken < maxLinks; at++ {
		hit := s.findings[at]
		later, err := read(ctx, hit.from, func(ctx context.Context) ([]search.Match, error) {
			return hit.from.searcher.Later(ctx, s.query, hit.Match)
		})
		for _, match := range later {
			c := candidate{Match: match, from: hit.from}
			if err != nil || taken == maxLinks || s.seen[origin{c.Key, c.from}] {
				continue
			}
			var shown bool
			if shown, err = s.takeLink(ctx, at, c); shown {
				taken++
			}
		}
		if err = fatal(err, hit.from); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) takeLink(ctx context.Context, after int, c candidate) (shown bool, err error) {
	if hidden, err := isHidden(ctx, s.sources[0].searcher, c); hidden || err != nil {
		return false, err
	}
	hit := s.findings[after]
	f, err := c.readExcerpt(ctx)
	if err != nil || c.Rewords && !f.rewords(hit) {
		return false, err
	}
	f.follows = hit.ID
	s.seen[origin{c.Key, c.from}] = true
	for last := len(s.entries) - 1; last > after; last-- {
		if _, fits := s.place(f, s.left); fits {
			break
		}
		s.record(s.findings[last], reasonBudget)
		s.left += s.entries[last].spent
		s.entries, s.findings = s.entries[:last], s.findings[:last]
	}
	return s.show(f, after+1), nil
}
