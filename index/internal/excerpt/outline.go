package excerpt

import (
	"encoding/binary"
	"sort"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// Outline says where a passage's terms are, so that an excerpt need not analyse it again. Each token takes four
// bytes: its offset, and enough of its term that a mix-up is rare. One would only shift the excerpt.
type Outline []byte

const (
	offsetBits = 14
	termBits   = 32 - offsetBits
	tokenBytes = 4

	// MaxBytes is the size of the longest passage that can have an outline.
	MaxBytes = 1<<offsetBits - 1
	// MinBytes is the size up to which a text is shown whole.
	MinBytes = 240
)

// NewOutline returns nil for a passage that is shown whole.
func NewOutline(passage string, tokens []analysis.Token) Outline {
	if len(passage) <= MinBytes {
		return nil
	}
	o := make(Outline, 0, tokenBytes*len(tokens))
	for _, token := range tokens {
		o = binary.LittleEndian.AppendUint32(o, shortTerm(token.Term)<<offsetBits|uint32(token.Start))
	}
	return o
}

func shortTerm(term analysis.Term) uint32 { return uint32(term) % (1 << termBits) }

func (o Outline) len() int { return len(o) / tokenBytes }

func (o Outline) token(i int) (term uint32, offset int) {
	token := binary.LittleEndian.Uint32(o[tokenBytes*i:])
	return token >> offsetBits, int(token % (1 << offsetBits))
}

// Text is a passage, or a stretch of one, with its outline.
type Text struct {
	Text    string
	Outline Outline
	// start is where Text begins in its passage.
	start int
}

// Split cuts a whole passage in two.
func (t Text) Split(at int) (before, after Text) {
	first := tokenBytes * sort.Search(t.Outline.len(), func(i int) bool {
		_, offset := t.Outline.token(i)
		return offset >= at
	})
	return Text{Text: t.Text[:at], Outline: t.Outline[:first]}, Text{Text: t.Text[at:], Outline: t.Outline[first:], start: at}
}
