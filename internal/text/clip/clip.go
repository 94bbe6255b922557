// Package clip bounds a text in whole characters. It prefers to cut out the middle: a log says what ran at its start,
// and why it failed at its end.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Buffer keeps the first and last bytes written to it, in memory that does not grow with the rest.
type Buffer struct {
	half       int
	head, tail []byte
	written    int64
}

// NewBuffer returns a buffer that keeps limit bytes.
func NewBuffer(limit int) *Buffer { return &Buffer{half: max(limit/2, 1)} }

// Write never fails, so that a talkative process is not blocked or broken.
func (b *Buffer) Write(p []byte) (int, error) {
	b.written += int64(len(p))
	room := min(b.half-len(b.head), len(p))
	b.head = append(b.head, p[:room]...)
	b.tail = append(b.tail, p[max(room, len(p)-b.half):]...)
	if len(b.tail) > 2*b.half {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-b.half:]...)
	}
	return len(p), nil
}

// String returns valid UTF-8, with a mark where bytes were left out.
func (b *Buffer) String() string {
	head, tail := string(b.head), string(b.tail[max(len(b.tail)-b.half, 0):])
	if int64(len(head)+len(tail)) == b.written {
		return valid(head + tail)
	}
	head = Head(head, len(head)-1) // its last character may be incomplete
	for i := 0; i < utf8.UTFMax && tail != "" && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return valid(fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, b.written-int64(len(head)+len(tail)), tail))
}

// Middle keeps limit bytes of a text, and adds a mark for the rest.
func Middle(text string, limit int) string {
	b := NewBuffer(limit)
	_, _ = b.Write([]byte(text))
	return b.String()
}

// Head returns at most limit bytes from the start of a text, in whole characters.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for i := 0; i < utf8.UTFMax && limit > 0 && !utf8.RuneStart(text[limit]); i++ {
		limit--
	}
	return text[:limit]
}

func valid(text string) string { return strings.ToValidUTF8(text, string(utf8.RuneError)) }
