package client

import (
	"fmt"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// split cuts a document into bodies of at most limit bytes. The first has no part number, so it
// replaces the document, and no part of a longer version stays behind.
func split(whole event.Knowledge, key string, limit int) ([][]byte, error) {
	if whole.Part > 0 {
		return nil, fmt.Errorf("%w: a part holds at most %d bytes: send smaller parts, or the whole document", ErrTooLarge, limit)
	}
	if whole.ID == "" {
		whole.ID = sharedID(whole, key)
	}
	pieces, err := document.Split(whole, limit)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	bodies := make([][]byte, len(pieces))
	for i, piece := range pieces {
		if i > 0 {
			piece.Part = i
		}
		if i < len(pieces)-1 {
			piece.Hash = "" // it vouches for the whole, so it comes last
		}
		if bodies[i], err = plainjson.Marshal(piece); err != nil {
			return nil, err
		}
		if _, err := event.DecodeKnowledge(bodies[i]); err != nil {
			return nil, fmt.Errorf("part %d: %w", i+1, err)
		}
	}
	return bodies, nil
}

// sharedID names a document for its parts as a worker would, with the key in place of a sequence.
func sharedID(whole event.Knowledge, key string) string {
	if document.IsFromSequence(whole) {
		return whole.Kind + "-" + key
	}
	derived, _ := document.KeyOf(0, whole)
	return derived.ID
}
