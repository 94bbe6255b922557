package rank

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Bounds says which documents a query may find.
type Bounds struct {
	view              store.View
	kinds             []string
	pathPrefix        string
	segments          []string
	tags, excludeTags []string
	// since and until are in Unix microseconds.
	since, until int64
	asOf         time.Time
	// lifted admits superseded documents as themselves.
	lifted   bool
	excluded map[*store.Document]bool
	// own holds the passages of the excluded tasks. The task that asks is among them, and says nothing of how common its
	// own words are.
	own []uint32
}

const maxOwnPassages = 64

// NewBounds is good for as long as its view is.
func NewBounds(view store.View, query search.Query) Bounds {
	b := Bounds{
		view: view, kinds: query.Kinds, pathPrefix: query.PathPrefix, segments: query.Segments,
		tags: inLowerCase(query.Tags), excludeTags: inLowerCase(query.ExcludeTags),
		since: microsOr(query.Since, math.MinInt64), until: microsOr(query.Until, math.MaxInt64), asOf: query.AsOf,
	}
	for _, key := range query.Exclude {
		for _, d := range view.Select(document.Selection{Key: key}) {
			if !b.excluded[d] {
				b.exclude(view, d)
			}
		}
	}
	return b
}

func inLowerCase(tags []string) (lower []string) {
	for _, tag := range tags {
		lower = append(lower, strings.ToLower(tag))
	}
	return lower
}

func microsOr(t time.Time, unset int64) int64 {
	if t.IsZero() {
		return unset
	}
	return t.UnixMicro()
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

// Admits reports whether a document may be a candidate. A superseded one may if a successor can be shown in its place.
func (b *Bounds) Admits(d *store.Document) bool {
	if successors := b.successors(d); successors != nil {
		return (d.Kind != event.KindTask || !d.Finished()) && slices.ContainsFunc(successors, b.Shows)
	}
	return b.filter(d) == ""
}

// Shows reports whether a document may be shown itself.
func (b *Bounds) Shows(d *store.Document) bool { return b.Bars(d) == "" }

// Bars says why a document may not be shown, or returns "".
func (b *Bounds) Bars(d *store.Document) (reason string) {
	if b.successors(d) != nil {
		return "superseded"
	}
	return b.filter(d)
}

func (b *Bounds) successors(d *store.Document) []*store.Document {
	if b.lifted {
		return nil
	}
	return b.view.Successors(d)
}

func (b *Bounds) filter(d *store.Document) (reason string) {
	switch {
	case d.ExpiredAt(b.asOf):
		return "expired"
	case !b.allows(d.Kind):
		return "kinds"
	case d.Finished() && b.allows(event.KindResult): // which holds its text too
		return "has_result"
	case !strings.HasPrefix(d.ID, b.pathPrefix):
		return "path_prefix"
	case b.segments != nil && d.Kind == event.KindSegment && !slices.Contains(b.segments, d.ID):
		return "restore"
	case b.excluded[d]:
		return "exclude"
	}
	return b.ByTagOrTime(d)
}

// ByTagOrTime names the option, of those for tags and times, that a document fails, or returns "".
func (b *Bounds) ByTagOrTime(d *store.Document) (reason string) {
	switch {
	case d.HasTag(b.excludeTags):
		return "exclude_tags"
	case len(b.tags) > 0 && !d.HasTag(b.tags):
		return "tags"
	case b.since > math.MinInt64 && d.Records()[0].UnixMicro() < b.since:
		return "since"
	case b.until < math.MaxInt64 && d.Records()[0].UnixMicro() > b.until:
		return "until"
	}
	return ""
}

func (b *Bounds) allows(kind string) bool {
	if len(b.kinds) == 0 {
		return kind != event.KindSegment
	}
	return slices.Contains(b.kinds, kind)
}
