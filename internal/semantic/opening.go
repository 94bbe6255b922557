package semantic

import "github.com/taskbrief/taskbrief/internal/text/clip"

// openingBytes is some 120 tokens. On real boards, the default model ranks tickets as well by so much as by all that it
// can read.
const openingBytes = 512

// opening returns what is embedded of a ticket. A model in the process gets only the start. That is half the work, and
// gives a query, its task and most results the same text, which is embedded once.
func (e *Engine) opening(text string) string {
	if e.traits.InProcess {
		return clip.Head(text, openingBytes)
	}
	return text
}
