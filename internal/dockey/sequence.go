package dockey

import "github.com/taskbrief/taskbrief/pipeline/event"

// IsFromSequence reports whether a document's id will be derived from its sequence, and so holds only in one stream.
func IsFromSequence(document event.Knowledge) bool {
	first, _ := Of(1, document)
	second, _ := Of(2, document)
	return first != second
}
