package store

import (
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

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
	start := int(v.s.passages[r.end()-1].EndByte) + between
	messages = slices.DeleteFunc(slices.Clone(messages), func(m event.Message) bool { return m.Content == "" })
	for _, m := range messages {
		start -= len(m.Content) + between
	}
	for _, m := range messages {
		end, touched := start+len(m.Content), false
		for _, ordinal := range ordinals {
			from, to := 0, int(v.s.passages[ordinal].EndByte)
			if ordinal > r.first {
				from = int(v.s.passages[ordinal-1].EndByte)
			}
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
