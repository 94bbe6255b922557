package document

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// KeyOf returns the key of the document that the input at seq makes. It returns false for a forget.
func KeyOf(seq uint64, input event.Input) (event.Key, bool) {
	switch input := input.(type) {
	case event.Task:
		return event.Key{Kind: event.KindTask, ID: input.ID}, true
	case event.Result:
		return event.Key{Kind: event.KindResult, ID: input.TaskID}, true
	case event.Knowledge:
		key := event.Key{Kind: input.Kind, ID: input.ID}
		if key.Kind == "" {
			key.Kind = event.KindKnowledge
		}
		if key.ID == "" {
			key.ID = derive(seq, key.Kind, input)
		}
		return key, true
	default:
		return event.Key{}, false
	}
}

// derive keeps a repeated turn or output as a document of its own, and makes a repeated note replace itself.
func derive(seq uint64, kind string, knowledge event.Knowledge) string {
	switch kind {
	case event.KindMessage, event.KindSegment, event.KindToolResult:
		return kind + "-" + strconv.FormatUint(seq, 10)
	default:
		sum := sha256.Sum256([]byte(strconv.Itoa(len(knowledge.Title)) + ":" + knowledge.Title + knowledge.Content))
		return kind + "-" + hex.EncodeToString(sum[:8])
	}
}

// IsFromSequence reports whether a document's id will be derived from its sequence, and so holds only in one stream.
func IsFromSequence(document event.Knowledge) bool {
	first, _ := KeyOf(1, document)
	second, _ := KeyOf(2, document)
	return first != second
}
