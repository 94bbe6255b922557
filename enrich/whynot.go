package enrich

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// noteReason keeps a reason that the list of near misses may have no room for.
func (s *selection) noteReason(c candidate, reason string) {
	if len(s.options.whyNot) == 0 {
		return
	}
	if s.reasons == nil {
		s.reasons = map[origin]string{}
	}
	from := origin{c.Key, c.from}
	s.reasons[from] = cmp.Or(s.reasons[from], reason)
}

// answerWhyNot adds to the near misses each document that the task asks about, unless it is shown or among them.
func (s *selection) answerWhyNot(ctx context.Context, asked []candidate) error {
	for _, c := range asked {
		from := origin{c.Key, c.from}
		if s.pinned[from] || slices.ContainsFunc(s.findings, func(f finding) bool { return origin{f.Key, f.from} == from }) {
			continue
		}
		f, err := c.readExcerpt(ctx)
		if err != nil {
			if err = fatal(err, c.from); err != nil {
				return err
			}
			continue
		}
		hit := f.hit(s.words, true)
		if !slices.ContainsFunc(s.dropped, func(miss event.Dropped) bool {
			return miss.ID == hit.ID && miss.Kind == hit.Kind && miss.Scope == hit.Scope
		}) {
			s.dropped = append(s.dropped, event.Dropped{Hit: hit, Reason: s.reasonAgainst(c)})
		}
	}
	return nil
}

// reasonAgainst says why a document is not shown, once the selection is complete.
func (s *selection) reasonAgainst(c candidate) string {
	switch {
	case s.isElsewhere(c):
		return reasonInContext
	case c.Reason == "" && c.Score == 0:
		return reasonFewWords
	}
	return cmp.Or(c.Reason, s.reasons[origin{c.Key, c.from}], s.barred(c), reasonFewWords)
}
