package document

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// partRoom covers the keys and the part number that a piece adds to the document's other fields.
	partRoom = len(`,"content":"","messages":[],"part":2147483647`)
	// messageRoom covers a message's keys.
	messageRoom = len(`{"role":"","content":""},`)
	// leastRoom keeps a document whose other fields nearly fill a message from becoming endless parts.
	leastRoom = 256
)

// Split returns pieces that each take at most limit bytes as JSON without HTML escapes, a part number included.
// A piece holds a run of the content or of the messages, and all of the other fields.
func Split(document event.Knowledge, limit int) ([]event.Knowledge, error) {
	shell := document
	shell.Content, shell.Messages = "", nil
	empty, err := json.Marshal(shell)
	if err != nil {
		return nil, err
	}
	room := limit - len(empty) - partRoom
	if room < leastRoom {
		return nil, fmt.Errorf("title, summary and tags take %d bytes, of at most %d: move text into content", len(empty), limit)
	}
	var pieces []event.Knowledge
	for _, content := range cutText(document.Content, room) {
		piece := shell
		piece.Content = content
		pieces = append(pieces, piece)
	}
	for _, messages := range groupMessages(document.Messages, room) {
		piece := shell
		piece.Messages = messages
		pieces = append(pieces, piece)
	}
	if len(pieces) == 0 {
		return []event.Knowledge{shell}, nil
	}
	return pieces, nil
}

// groupMessages fills groups of at most room bytes. A message that is too long becomes several.
func groupMessages(messages []event.Message, room int) [][]event.Message {
	var groups [][]event.Message
	left := 0
	for _, message := range messages {
		overhead := messageRoom + encodedSize(message.Role)
		contents := cutText(message.Content, max(room-overhead, leastRoom/2))
		if len(contents) == 0 {
			contents = []string{""}
		}
		for _, content := range contents {
			size := overhead + encodedSize(content)
			if size > left {
				groups, left = append(groups, nil), room
			}
			last := len(groups) - 1
			groups[last] = append(groups[last], event.Message{Role: message.Role, Content: content})
			left -= size
		}
	}
	return groups
}

// cutText returns pieces that join to text, each at most room bytes inside a JSON string.
func cutText(text string, room int) []string {
	var pieces []string
	for text != "" {
		end, size := len(text), 0
		for at, r := range text {
			if size += encodedRuneSize(r); size > room {
				end = bestCut(text, at)
				break
			}
		}
		pieces, text = append(pieces, text[:end]), text[end:]
	}
	return pieces
}

// bestCut returns where to cut, at or before limit: after a line, a word, or a letter with its accents.
func bestCut(text string, limit int) int {
	half := limit / 2
	for _, separator := range []byte{'\n', ' '} {
		if at := strings.LastIndexByte(text[half:limit], separator); at >= 0 {
			return half + at + 1
		}
	}
	for at := limit; at > half; at-- {
		if r, _ := utf8.DecodeRuneInString(text[at:]); utf8.RuneStart(text[at]) && !unicode.IsMark(r) {
			return at
		}
	}
	return limit
}

func encodedSize(text string) (size int) {
	for _, r := range text {
		size += encodedRuneSize(r)
	}
	return size
}

func encodedRuneSize(r rune) int {
	switch {
	case r == '"' || r == '\\' || r == '\n' || r == '\r' || r == '\t':
		return len(`\n`)
	case r < ' ' || r == '\u2028' || r == '\u2029' || r == utf8.RuneError:
		return len(`\u2028`)
	}
	return utf8.RuneLen(r)
}

// AddDetails gives a document what a later part of it says besides its text.
func AddDetails(whole, part *event.Knowledge) {
	whole.Title, whole.Summary = cmp.Or(whole.Title, part.Title), cmp.Or(whole.Summary, part.Summary)
	whole.Tags = union(whole.Tags, part.Tags)
	whole.Supersedes = union(whole.Supersedes, part.Supersedes)
	whole.Pinned = whole.Pinned || part.Pinned
	if part.Expires.After(whole.Expires) {
		whole.Expires = part.Expires
	}
}

// union returns the items of both lists, and changes neither.
func union[T comparable](items, more []T) []T {
	if len(more) == 0 || slices.Equal(items, more) {
		return items
	}
	return lists.Distinct(slices.Concat(items, more))
}
