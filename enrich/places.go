package enrich

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// placesInBudget keeps the places from taking more than a share of a small budget.
const placesInBudget = 4

// placeList is the places of a brief, and how its context names them.
type placeList struct {
	entry
	places []event.Place
}

// takePlaces lists where the work is likely to be. A place costs one line, so each may be unlikely by itself: their files
// must reach the minimum score together.
func (s *selection) takePlaces(ctx context.Context, candidates []candidate) error {
	chosen, likelihood, err := s.choosePlaces(ctx, candidates)
	if err != nil || likelihood < s.options.minScore {
		return err
	}
	title := heading(event.KindCode, s.words.Places, "")
	var lines []string
	for _, c := range chosen {
		f, err := c.readExcerpt(ctx)
		if err != nil {
			if err = fatal(err, c.from); err != nil {
				return err
			}
			continue
		}
		d := f.excerpt.Declaration
		lines = append(lines, fmt.Sprintf("%s:%d-%d %s", name(c.ID), d.StartLine, d.EndLine, label(d.FullName())))
		text := strings.Join(lines, "\n")
		block := title + quote(text)
		spent := costOf(block) + separatorCost
		if spent > s.budget/placesInBudget {
			break
		}
		s.places.entry = entry{block: block, section: event.Section{Type: "places", Text: text}, spent: spent}
		s.places.places = append(s.places.places, event.Place{
			Path: scrub.Secrets(c.ID), Name: d.Name, Parent: d.Parent, StartLine: d.StartLine, EndLine: d.EndLine, Score: c.Score, Scope: c.from.scope,
		})
	}
	s.left -= s.places.spent
	return nil
}

// choosePlaces applies the limits to the places of all sources together, and adds up the scores of their files.
func (s *selection) choosePlaces(ctx context.Context, candidates []candidate) (chosen []candidate, likelihood float64, err error) {
	var files []origin
	for _, c := range candidates {
		if file := (origin{c.Key, c.from}); !slices.Contains(files, file) {
			if len(files) == search.MaxPlaceFiles {
				continue
			}
			hidden, err := isHidden(ctx, s.sources[0].searcher, c)
			if err != nil {
				return nil, 0, err
			}
			if hidden {
				continue
			}
			files = append(files, file)
			likelihood += c.Score
		}
		chosen = append(chosen, c)
	}
	return chosen[:min(len(chosen), search.MaxPlaces)], likelihood, nil
}
