package store

import (
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Place says where in its document a passage is, in a way that holds in a later view, even if the document has grown.
func (v View) Place(ordinal uint32) (part, passage int) {
	r := v.Record(ordinal)
	return r.firstPart, int(ordinal - r.first)
}

// Locate finds the passage of a match, or returns [search.ErrNotFound].
func (v View) Locate(match search.Match) (ordinal uint32, err error) {
	d := v.s.find(match.Kind, match.ID)
	if d == nil {
		return 0, search.ErrNotFound
	}
	place, _ := d.recordAt(match.Part)
	records := d.Records()
	r := records[min(place, len(records)-1)]
	return r.first + min(uint32(match.Passage), r.count-1), nil
}

// Passage is a passage's text, and the details of its record. It must not be changed.
type Passage struct {
	*event.Document
	// Title is the document's, also where only its first part has it.
	Title string
	// Definition is the task's description, as far as a result's passage holds it. Text is the rest.
	Definition, Text excerpt.Text
	// Alone says that the document has no other passage.
	Alone bool
	// StartLine is set for a file's chunk, and counts from 1.
	StartLine int
}

// Passage reads a searchable passage.
func (v View) Passage(ordinal uint32) (Passage, error) {
	r := v.Record(ordinal)
	b, err := v.s.bodyOf(r)
	if err != nil {
		return Passage{}, err
	}
	start, end := 0, int(v.s.passages[ordinal].EndByte)
	if ordinal > r.first {
		start = int(v.s.passages[ordinal-1].EndByte)
	}
	records := r.document.Records()
	p := Passage{Document: &b.Document, Title: b.Title, Alone: r.count == 1 && len(records) == 1}
	if b.isFile() {
		p.Text, p.StartLine = excerpt.Text{Text: b.Content[start:end]}, 1+strings.Count(b.Content[:start], "\n")
	} else {
		whole := excerpt.Text{Text: b.text()[start:end], Outline: b.Outlines[ordinal-r.first]}
		p.Definition, p.Text = whole.Split(min(max(len(b.Description)-start, 0), end-start))
	}
	// A file's earlier parts place its lines, and any document's first part may hold its title.
	for i, earlier := range records[:max(slices.Index(records, r), 0)] {
		if !b.isFile() && (i > 0 || p.Title != "") {
			break
		}
		before, err := v.s.bodyOf(earlier)
		if err != nil {
			return p, err
		}
		if b.isFile() {
			p.StartLine += strings.Count(before.Content, "\n")
		}
		if p.Title == "" {
			p.Title = before.Title
		}
	}
	return p, nil
}

// Texts returns the heading and the text of each passage of a record.
func (v View) Texts(r *Record) (texts []string, err error) {
	b, err := v.s.bodyOf(r)
	if err != nil {
		return nil, err
	}
	// The heading may hold an id, which is stored as it came.
	heading, text, start := scrub.Secrets(b.shortHeading()), b.text(), uint32(0)
	for _, p := range v.s.passages[r.first:r.end()] {
		texts, start = append(texts, joinParagraphs(heading, text[start:p.EndByte])), p.EndByte
	}
	return texts, nil
}

// Opening returns the start of a document's text, of at least size bytes if it has so many.
func (v View) Opening(d *Document, size int) (text string, truncated bool, err error) {
	var opening strings.Builder
	for _, r := range d.Records() {
		if opening.Len() >= size {
			return opening.String(), true, nil
		}
		b, err := v.s.bodyOf(r)
		if err != nil {
			return "", false, err
		}
		opening.WriteString(b.ownText())
	}
	return opening.String(), false, nil
}
