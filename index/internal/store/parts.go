package store

import (
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Small parts that arrive in order share a record, so that streamed text is ranked in passages of a useful size and
// a word cut in two is found. These bound the text that each new part analyses again.
const (
	maxJoinedBytes = 1024
	maxJoinedParts = 256
)

// planPart adds a part to a document, in place of the part with the same number if there is one.
func (s *State) planPart(d *Document, part *body) (c Change, err error) {
	at, found := d.recordAt(part.Part)
	if found {
		holder, err := s.bodyOf(d.records[at])
		if err != nil {
			return c, err
		}
		c.remove = append(c.remove, d.records[at])
		for _, b := range holder.replacePart(part) {
			c.add = append(c.add, newDraft(b))
		}
		return c, nil
	}

	if at > 0 && d.records[at-1].lastPart == part.Part-1 && d.records[at-1].count == 1 && len(part.Content) < maxJoinedBytes {
		previous, err := s.bodyOf(d.records[at-1])
		if err != nil {
			return c, err
		}
		if previous.canJoin(part) {
			c.remove = append(c.remove, d.records[at-1])
			part = previous.join(part)
		}
	}
	c.add = append(c.add, newDraft(part))
	return c, nil
}

func (b *body) canJoin(next *body) bool {
	return b.Kind != event.KindSegment && len(b.Content)+len(next.Content) <= maxJoinedBytes && len(b.PartStarts)+1 < maxJoinedParts
}

func (b *body) join(next *body) *body {
	joined := *b
	joined.Seq, joined.Hash = next.Seq, next.Hash
	own, added := marksOf(&b.Knowledge), marksOf(&next.Knowledge)
	if b.PartMarks != nil {
		joined.PartMarks = append(slices.Clip(b.PartMarks), added)
	} else if !own.equal(added) {
		joined.PartMarks = append(slices.Repeat([]*marks{own}, len(b.PartStarts)+1), added)
	}
	document.AddDetails(&joined.Knowledge, &next.Knowledge)
	joined.PartStarts = append(slices.Clone(b.PartStarts), len(b.Content))
	// A secret may show only now that its pieces have met. Parts that began inside it then begin where it does.
	whole := b.Content + next.Content
	joined.Content = scrub.Secrets(whole)
	if joined.Content != whole {
		same := 0
		for same < min(len(whole), len(joined.Content)) && whole[same] == joined.Content[same] {
			same++
		}
		for i, start := range joined.PartStarts {
			joined.PartStarts[i] = min(start, len(clip.Head(joined.Content, same)))
		}
	}
	return &joined
}

// replacePart returns the bodies that take b's place: the parts before the new one, the new one, and those after.
func (b *body) replacePart(part *body) []*body {
	i, count := part.Part-b.Part, len(b.PartStarts)+1
	replaced := b.cutParts(i, i+1)
	if count > 1 && replaced.Content == part.Content && marksOf(&replaced.Knowledge).equal(marksOf(&part.Knowledge)) {
		repeated := *b
		repeated.Seq = part.Seq
		return []*body{&repeated}
	}
	var bodies []*body
	if i > 0 {
		bodies = append(bodies, b.cutParts(0, i))
	}
	bodies = append(bodies, part)
	if i+1 < count {
		bodies = append(bodies, b.cutParts(i+1, count))
	}
	return bodies
}

// cutParts returns a body with only the parts from the from-th up to the to-th, counted from 0.
func (b *body) cutParts(from, to int) *body {
	bounds := slices.Concat([]int{0}, b.PartStarts, []int{len(b.Content)})
	cut := *b
	cut.Part += from
	cut.Content = b.Content[bounds[from]:bounds[to]]
	cut.PartStarts = nil
	for _, start := range bounds[from+1 : to] {
		cut.PartStarts = append(cut.PartStarts, start-bounds[from])
	}
	if b.PartMarks != nil {
		cut.PartMarks = b.PartMarks[from:to]
		var all *marks
		for _, m := range cut.PartMarks {
			all = all.with(m)
		}
		all.setOn(&cut.Knowledge)
	}
	return &cut
}
