package rank

import (
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Bounds says which documents a query may find.
type Bounds struct {
	kinds      []string
	pathPrefix string
	excluded   map[*store.Document]bool
	// own holds the passages of the excluded tasks. The task that asks is among them, and says nothing of how common its
	// own words are.
	own []uint32
}

const maxOwnPassages = 64

// NewBounds is good for as long as its view is.
func NewBounds(view store.View, query search.Query) Bounds {
	b := Bounds{kinds: query.Kinds, pathPrefix: query.PathPrefix}
	for _, key := range query.Exclude {
		for _, d := range view.Select(document.Selection{Key: key}) {
			if !b.excluded[d] {
				b.exclude(view, d)
			}
		}
	}
	return b
}

func (b *Bounds) exclude(view store.View, d *store.Document) {
	if b.excluded == nil {
		b.excluded = map[*store.Document]bool{}
	}
	b.excluded[d] = true
	if d.Kind != event.KindTask || d.Finished() {
		return
	}
	for ordinal, end := d.Records()[0].Ordinals(); ordinal < end && len(b.own) < maxOwnPassages; ordinal++ {
		if view.Lengths()[ordinal] > 0 {
			b.own = append(b.own, ordinal)
		}
	}
}

// Admits reports whether a document may be found. A finished task is found as its result, which holds its text too.
func (b *Bounds) Admits(d *store.Document) bool {
	return b.allows(d.Kind) && (!d.Finished() || !b.allows(event.KindResult)) && strings.HasPrefix(d.ID, b.pathPrefix) && !b.excluded[d]
}

func (b *Bounds) allows(kind string) bool {
	if len(b.kinds) == 0 {
		return kind != event.KindSegment
	}
	return slices.Contains(b.kinds, kind)
}
