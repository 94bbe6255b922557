package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
)

// Object is one JSON object of a file, and the line on which it starts.
type Object struct {
	Line int
	Data []byte
}

// Objects reads JSON Lines, an array of objects, or objects one after another in any layout.
// Blank lines and comments may stand between them.
func (f File) Objects() ([]Object, error) {
	var objects []Object
	line, arrayLine := 1, 0
	for rest := f.Text; len(rest) > 0; {
		size := 1
		switch c := rest[0]; {
		case strings.IndexByte(" \t\r\n,\x1e", c) >= 0: // the last is what jq --seq writes
		case bytes.HasPrefix(rest, []byte(byteOrderMark)): // files that were joined
			size = len(byteOrderMark)
		case c == '#' || bytes.HasPrefix(rest, []byte("//")):
			comment, _, _ := bytes.Cut(rest, []byte("\n"))
			size = len(comment)
		case c == '[' && arrayLine == 0:
			arrayLine = line
		case c == ']' && arrayLine != 0:
			arrayLine = 0
		case c == '{':
			var err error
			if size, err = f.objectSize(rest, line); err != nil {
				return nil, err
			}
			objects = append(objects, Object{Line: line, Data: rest[:size]})
		default:
			return nil, f.Errorf(line, "this is not a JSON object: write objects in { }, one a line or in one array")
		}
		line += bytes.Count(rest[:size], []byte("\n"))
		rest = rest[size:]
	}
	if arrayLine != 0 {
		return nil, f.Errorf(arrayLine, "the array that starts here has no ]: the file may be cut short")
	}
	return objects, nil
}

func (f File) objectSize(text []byte, line int) (int, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&struct{}{})
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := line + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		if at != line {
			return 0, f.Errorf(at, "the object that starts on line %d is not valid JSON: %v", line, err)
		}
		return 0, f.Errorf(at, "not valid JSON: %v", err)
	}
	if err != nil {
		return 0, f.Errorf(line, "the object that starts here has no }: the file may be cut short")
	}
	return int(decoder.InputOffset()), nil
}

// Fields returns the object's values that are not null, by their keys as [plainjson.AppendFoldedKey] spells them.
func (o Object) Fields() map[string]json.RawMessage {
	var written map[string]json.RawMessage
	_ = json.Unmarshal(o.Data, &written) // Objects has checked it
	fields := make(map[string]json.RawMessage, len(written))
	for key, value := range written {
		name := string(plainjson.AppendFoldedKey(nil, []byte(key)))
		if _, taken := fields[name]; string(value) != "null" && (!taken || key == name) {
			fields[name] = value
		}
	}
	return fields
}

// String returns a JSON string's text, any other value as it is written, and "" for none.
func String(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
