package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
)

const jsonSpace = " \t\r\n"

var (
	errTooDeep      = errors.New("too deep")
	errTrailingData = errors.New("data after the value")

	// Stored events may repeat a key, or hold half of a surrogate pair.
	lenientSyntax = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	// A decoder costs more to make than a small event does to read.
	decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}
)

// split appends the items of a list, or an object's keys and values in turn, as they are written. It stops once it has
// more than limit. With an error, it returns those before the fault.
func split(parts []value, data []byte, limit int) ([]value, error) {
	decoder := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(decoder)
	decoder.Reset(bytes.NewBuffer(data), lenientSyntax...)

	var start int64
	for len(parts) <= limit {
		// ReadValue would be shorter, but its limit on depth cannot be set.
		token, err := decoder.ReadToken()
		end := decoder.InputOffset()
		switch depth := decoder.StackDepth(); {
		case err != nil:
			return parts, err
		case depth > maxDepth:
			return parts, errTooDeep
		case depth == 0 && len(bytes.TrimLeft(data[end:], jsonSpace)) > 0:
			return parts, errTrailingData
		case depth == 0:
			return parts, nil
		case depth == 1:
			if token.Kind() != '{' && token.Kind() != '[' {
				parts = append(parts, trimSeparator(data[start:end:end]))
			}
			start = end
		}
	}
	return parts, errTooManyItems
}

// trimSeparator removes what stands between a value and the token before it.
func trimSeparator(data []byte) value {
	for data[0] <= ' ' || data[0] == ',' || data[0] == ':' {
		data = data[1:]
	}
	return data
}

// compact returns a value without its spaces, and with letters in place of \u escapes.
func (v value) compact() string {
	var out bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewBuffer(v), lenientSyntax...)
	for {
		start := decoder.InputOffset()
		if _, err := decoder.ReadToken(); err != nil {
			return out.String() // a value is well-formed, so this is its end
		}
		written := v[start:decoder.InputOffset()]
		token := trimSeparator(written)
		out.Write(bytes.TrimSpace(written[:len(written)-len(token)]))
		if bytes.Contains(token, []byte(`\u`)) {
			token = quote(token.literal())
		}
		out.Write(token)
	}
}

// quote returns a text as a JSON string.
func quote(text string) value {
	quoted, _ := plainjson.Marshal(text) // a string always encodes
	return quoted
}

// syntaxError describes malformed JSON in the words of encoding/json. Those of jsontext quote keys of any length.
func syntaxError(data []byte) *Error {
	message := "the body is not valid JSON"
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		message += fmt.Sprintf(" (%v, at byte %d)", syntax, syntax.Offset)
	}
	return &Error{Code: codeInvalidJSON, Message: message + ": send one JSON object"}
}
