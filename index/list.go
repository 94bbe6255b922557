package index

import (
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// FromSource returns the documents whose first part was published with a source, in no order.
func (ix *Index) FromSource(source string) ([]event.Listed, error) {
	if source == "" {
		return nil, nil
	}
	return ix.Holdings(source, search.Query{})
}

// Holdings returns the documents of a source, or with "" of any, that pass a query's kinds, tags and times, in no order.
// Superseded and expired ones are among them. They have no details.
func (ix *Index) Holdings(source string, filter search.Query) (listed []event.Listed, err error) {
	err = ix.read(func(s *state) error {
		bounds := rank.NewBounds(s.View(), filter)
		for key, d := range s.View().Select(document.Selection{All: true}) {
			isOfKind := len(filter.Kinds) == 0 || slices.Contains(filter.Kinds, key.Kind)
			if isOfKind && !d.Unlisted() && (source == "" || d.Source() == source) && bounds.ByTagOrTime(d) == "" {
				listed = append(listed, event.Listed{Key: key, Hash: d.Hash()})
			}
		}
		return nil
	})
	return listed, err
}

const maxListedTitleBytes = 200

// Details describes a document, and reads only its first part. It returns [search.ErrNotFound] if there is none.
func (ix *Index) Details(key event.Key) (details event.Details, err error) {
	err = ix.read(func(s *state) error {
		view := s.View()
		d := view.Find(key.Kind, key.ID)
		if d == nil {
			return search.ErrNotFound
		}
		first, _ := d.Records()[0].Ordinals()
		p, err := view.Passage(first)
		if err != nil {
			return err
		}
		details = event.Details{
			Title: p.Title, Seq: d.Version(), Failed: p.Failed, Time: p.Time, Tags: slices.Clone(p.Tags), Pinned: p.Pinned, Expires: p.Expires,
		}
		if p.Title == "" && key.Kind != event.KindCode {
			details.Title = p.Text.Text
		}
		details.Title = strings.Join(strings.Fields(clip.Head(details.Title, maxListedTitleBytes)), " ")
		for _, heir := range view.Heirs(d) {
			details.SupersededBy = append(details.SupersededBy, heir.Key)
		}
		return nil
	})
	return details, err
}
