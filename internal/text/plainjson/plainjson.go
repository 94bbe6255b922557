// Package plainjson writes JSON in which <, > and & stay as they are: escaped for HTML, they take six times the room.
// It also says which spellings of a key are the same.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal is [json.Marshal] without that escaping.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	err := Append(&out, v)
	return out.Bytes(), err
}

// Append adds a value to out, or nothing if it fails.
func Append(out *bytes.Buffer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	out.Truncate(out.Len() - len("\n"))
	return nil
}
