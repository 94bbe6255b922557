package query

import (
	"fmt"
	"math"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// documentPart encodes a document, or one part of it if the whole is over the limit. Parts count from 1.
func documentPart(whole event.Document, part, limit int) ([]byte, error) {
	whole.Part = 0
	body, err := plainjson.Marshal(whole)
	if err != nil || len(body) <= limit && part <= 1 {
		return body, err
	}
	value := whole.Value
	whole.Value = nil
	// Every part repeats a result's details, so they must leave most of it to the text.
	whole.Description, whole.Files = clip.Head(whole.Description, limit/16), whole.Files[:min(len(whole.Files), limit>>14)]
	details := whole
	details.Knowledge, details.Parts = event.Knowledge{}, math.MaxInt32
	ownFields, err := plainjson.Marshal(details)
	if err != nil {
		return nil, err
	}
	pieces := []event.Knowledge{whole.Knowledge}
	if len(body) > limit {
		if pieces, err = document.Split(whole.Knowledge, limit-len(ownFields)); err != nil {
			return nil, &event.Error{Code: answer.CodeTooLarge, Message: err.Error()}
		}
	}
	if len(value) > 0 && len(body) > limit {
		pieces = append(pieces, event.Knowledge{ID: whole.ID, Kind: whole.Kind})
	}
	if part = max(part, 1); part > len(pieces) {
		return nil, fmt.Errorf("part %d of %d: %w", part, len(pieces), search.ErrNotFound)
	}
	whole.Knowledge = pieces[part-1]
	if len(value) > 0 && part == len(pieces) {
		whole = event.Document{Knowledge: whole.Knowledge, Seq: whole.Seq, Value: value}
	}
	whole.Part, whole.Parts = part, len(pieces)
	return plainjson.Marshal(whole)
}
