package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Get returns a whole document, or [search.ErrNotFound]. Of a task's results it returns the one that counts.
func (v View) Get(ctx context.Context, key event.Key) (event.Document, error) {
	d := v.Find(cmp.Or(key.Kind, event.KindKnowledge), key.ID)
	if d == nil {
		return event.Document{}, search.ErrNotFound
	}
	whole, err := v.assemble(ctx, d.Records())
	whole.SupersededBy = v.SupersededBy(d)
	return whole, err
}

// assemble joins parts. Each detail comes from the first part that has it.
func (v View) assemble(ctx context.Context, records []*Record) (whole event.Document, err error) {
	var content strings.Builder
	for i, r := range records {
		if err := ctx.Err(); err != nil {
			return whole, err
		}
		b, err := v.s.bodyOf(r)
		if err != nil {
			return whole, err
		}
		if i == 0 {
			whole = b.Document
			whole.Part = 0
			whole.Messages = nil
			whole.Tags, whole.Files, whole.Supersedes = slices.Clone(b.Tags), slices.Clone(b.Files), slices.Clone(b.Supersedes)
		}
		whole.Seq = max(whole.Seq, b.Seq)
		document.AddDetails(&whole.Knowledge, &b.Knowledge)
		whole.Messages = append(whole.Messages, b.Messages...)
		content.WriteString(b.Content)
	}
	whole.Content = content.String()
	return whole, nil
}

// Failures returns a task's failed results, oldest first: by attempt, then by arrival.
func (v View) Failures(ctx context.Context, taskID string) (failures []event.Document, err error) {
	results := v.Find(event.KindResult, taskID)
	if results == nil {
		return nil, nil
	}
	for i, r := range results.records {
		if r.failed {
			failure, err := v.assemble(ctx, results.records[i:i+1])
			if err != nil {
				return nil, err
			}
			failures = append(failures, failure)
		}
	}
	slices.SortStableFunc(failures, func(a, b event.Document) int { return cmp.Compare(a.Attempt, b.Attempt) })
	return failures, nil
}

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
	// Reopened marks a result of a lower attempt than its task's definition.
	Reopened bool
	// StartLine is set for a file's chunk, and counts from 1.
	StartLine int
	// Declaration is what a chunk of code is part of. Before and After hold its other chunks.
	Declaration   chunk.Declaration
	Before, After string
}

// Passage reads a searchable passage.
func (v View) Passage(ordinal uint32) (Passage, error) {
	r := v.Record(ordinal)
	b, err := v.s.bodyOf(r)
	if err != nil {
		return Passage{}, err
	}
	start, end := v.startByte(ordinal), int(v.s.passages[ordinal].endByte)
	records := r.document.Records()
	p := Passage{Document: &b.Document, Title: b.Title, Alone: r.count == 1 && len(records) == 1}
	p.Reopened = b.Kind == event.KindResult && r.attempt < v.s.highestAttempt(b.ID)
	if b.isFile() {
		p.Text, p.StartLine = excerpt.Text{Text: b.Content[start:end]}, 1+strings.Count(b.Content[:start], "\n")
	} else {
		whole := excerpt.Text{Text: b.text()[start:end], Outline: b.outlines[ordinal-r.first]}
		p.Definition, p.Text = whole.Split(min(max(len(b.Description)-start, 0), end-start))
	}
	if len(b.declarations) > 0 {
		first, last := ordinal, ordinal
		for first > r.first && b.declarations[first-r.first].StartLine == 0 {
			first--
		}
		for last+1 < r.end() && b.declarations[last+1-r.first].StartLine == 0 {
			last++
		}
		p.Declaration = b.declarations[first-r.first]
		p.Before, p.After = b.Content[v.startByte(first):start], b.Content[end:v.s.passages[last].endByte]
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
			lines := strings.Count(before.Content, "\n")
			p.StartLine += lines
			p.Declaration.StartLine += lines
			p.Declaration.EndLine += lines
		}
		if p.Title == "" {
			p.Title = before.Title
		}
	}
	return p, nil
}

// startByte is where a passage starts in its record's text.
func (v View) startByte(ordinal uint32) int {
	if ordinal == v.Record(ordinal).first {
		return 0
	}
	return int(v.s.passages[ordinal-1].endByte)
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
		texts, start = append(texts, joinParagraphs(heading, text[start:p.endByte])), p.endByte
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

// Stretches returns a segment with only the text of some of its passages, as messages. An empty one stands for each gap.
func (v View) Stretches(d *Document, ordinals []uint32) (segment event.Document, err error) {
	for i, r := range d.records {
		inRecord := slices.DeleteFunc(slices.Clone(ordinals), func(ordinal uint32) bool { return ordinal < r.first || ordinal >= r.end() })
		if i > 0 && len(inRecord) == 0 {
			segment.Messages = withGap(segment.Messages)
			continue
		}
		b, err := v.s.bodyOf(r)
		if err != nil {
			return segment, err
		}
		if i == 0 {
			segment = b.Document
			segment.Messages, segment.Content = nil, ""
		}
		segment.Messages = v.appendStretches(segment.Messages, r, b, inRecord)
	}
	return segment, nil
}

// appendStretches adds the messages that some passages of a record touch. Of a very long one it adds just those passages.
func (v View) appendStretches(kept []event.Message, r *Record, b *body, ordinals []uint32) []event.Message {
	messages := append(slices.Clip(b.Messages), event.Message{Content: b.Content})
	if b.Readable != "" { // its offsets are not the messages'
		messages = []event.Message{{Content: b.Readable}}
	}
	// The text ends with the messages, so their places follow from its length.
	const between = len("\n\n")
	start := int(v.s.passages[r.end()-1].endByte) + between
	messages = slices.DeleteFunc(slices.Clone(messages), func(m event.Message) bool { return m.Content == "" })
	for _, m := range messages {
		start -= len(m.Content) + between
	}
	for _, m := range messages {
		end, touched := start+len(m.Content), false
		for _, ordinal := range ordinals {
			from, to := v.startByte(ordinal), int(v.s.passages[ordinal].endByte)
			if from >= end || to <= start {
				continue
			}
			touched = true
			if len(m.Content) <= maxPassageBytes {
				kept = append(kept, m)
				break
			}
			kept = withGap(append(kept, event.Message{Role: m.Role, Content: m.Content[max(from-start, 0) : min(to, end)-start]}))
		}
		start = end + between
		if !touched {
			kept = withGap(kept)
		}
	}
	return kept
}

func withGap(messages []event.Message) []event.Message {
	if len(messages) > 0 && messages[len(messages)-1].Content == "" {
		return messages
	}
	return append(messages, event.Message{})
}
