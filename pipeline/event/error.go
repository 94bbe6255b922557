package event

import (
	"fmt"
	"unicode/utf8"
)

// Limits on what decoding accepts.
const (
	maxDepth   = 256
	maxIDBytes = 1024
	maxItems   = 10_000 // of a list, and fields of an object
	maxScopes  = 16
)

const (
	codeInvalidJSON  = "invalid_json"
	codeMissingField = "missing_field"
	codeInvalidField = "invalid_field"
	codeOverLimit    = "over_limit"
	codeIgnoredField = "ignored_field"
)

// Error says why an event or a request cannot be used. Every Decode function fails with one.
type Error struct {
	// Code is invalid_json, missing_field, invalid_field or over_limit.
	Code string
	// Message says which field is at fault, and how to mend it.
	Message string
	// ID and SessionID are set where they could be read.
	ID        string
	SessionID string
}

func (e *Error) Error() string { return e.Message }

// excerpt quotes the start of a user's text. Messages reach logs, so it is too short to hold a secret.
func excerpt(text string) string {
	const maxRunes = 24
	if utf8.RuneCountInString(text) > maxRunes {
		return fmt.Sprintf("%.*q…", maxRunes/2, text)
	}
	return fmt.Sprintf("%q", text)
}
