package store

import (
	"cmp"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// body is a record's text and details. Once drafted, it never changes.
type body struct {
	event.Document
	// PartStarts holds the offsets in Content at which the second and later parts begin.
	PartStarts []int `json:"part_starts,omitempty"`
	// PartMarks holds the marks of each part, if they are not all the same.
	PartMarks []*marks `json:"part_marks,omitempty"`
	// OwnTitle, OwnDescription and OwnTags mark a result that did not take them from its task.
	OwnTitle       bool `json:"own_title,omitempty"`
	OwnDescription bool `json:"own_description,omitempty"`
	OwnTags        bool `json:"own_tags,omitempty"`
	// Readable is the text without its JSON escapes. It is empty if there were none.
	Readable string `json:"readable,omitempty"`
	// outlines has one outline a passage.
	outlines []excerpt.Outline
	// declarations has one for each chunk of code. It is zero for a chunk that goes on with the one before.
	declarations []chunk.Declaration
}

// A record's heading is indexed with each of its passages, headingRepeats times, up to maxHeadingBytes.
const (
	headingRepeats  = 2
	maxHeadingBytes = 512
)

// heading is what names the record: its title, its tags, and the id where that is a file's name.
func (b *body) heading() string {
	names := append([]string{b.Title, b.Tool}, b.Tags...)
	if b.isFile() || b.Kind == event.KindLearning {
		names = append(names, b.ID)
	}
	return joinParagraphs(names...)
}

func (b *body) shortHeading() string { return clip.Head(b.heading(), maxHeadingBytes) }

func (b *body) isFile() bool { return isFile(b.Kind, b.Source) }

// text is what is cut into passages. A result's starts with its task's description.
func (b *body) text() string {
	switch {
	case b.isFile():
		return b.Content // its lines must stay where they are
	case b.Description != "":
		return joinParagraphs(b.Description, b.ownText())
	default:
		return b.ownText()
	}
}

// definitionBytes is how much of the text, from its start, describes a task.
func (b *body) definitionBytes() int {
	if b.Kind == event.KindTask {
		return len(b.ownText())
	}
	return len(b.Description)
}

// ownText starts with a heading that is too long to repeat.
func (b *body) ownText() string {
	if b.Readable != "" {
		return b.Readable
	}
	var paragraphs []string
	if heading := b.heading(); len(heading) > maxHeadingBytes {
		paragraphs = append(paragraphs, heading)
	}
	paragraphs = append(paragraphs, b.Summary)
	for _, m := range b.Messages {
		paragraphs = append(paragraphs, m.Content)
	}
	return joinParagraphs(append(paragraphs, b.Content)...)
}

// report is the part of the record that a person may have filed on a form.
func (b *body) report() string {
	switch b.Kind {
	case event.KindResult:
		return cmp.Or(b.Description, b.Content)
	case event.KindTask, event.KindKnowledge, event.KindContext:
		return b.Content
	default:
		return ""
	}
}

func (b *body) bytes() int {
	const bodyBytes, itemBytes = 540, 32
	size := bodyBytes + len(b.Title) + len(b.Summary) + len(b.Content) + len(b.Description) + len(b.Readable) + len(b.Value) + 8*len(b.PartStarts)
	for _, m := range b.Messages {
		size += itemBytes + len(m.Role) + len(m.Content)
	}
	for _, o := range b.outlines {
		size += itemBytes + len(o)
	}
	size += 2 * itemBytes * len(b.declarations)
	for _, names := range [][]string{b.Tags, b.Files} {
		for _, name := range names {
			size += itemBytes + len(name)
		}
	}
	return size
}
