package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// scanner checks JSON and finds the ends of its values in one pass, without allocating.
// encoding/json needs two passes and reflection for that, and every input is decoded more than once. jsontext would do,
// but it is still an experiment in Go 1.26. FuzzDecode holds this against encoding/json.
type scanner struct {
	data    []byte
	at      int
	tooDeep bool
}

// value passes over one value, and returns nil if it is malformed.
func (s *scanner) value(depth int) value {
	s.skipSpace()
	start, ok := s.at, false
	switch s.peek() {
	case '"':
		ok = s.string()
	case '{':
		ok = s.object(depth, func(_, _ value) bool { return true })
	case '[':
		ok = s.list(depth, func(value) bool { return true })
	case 't', 'f', 'n':
		ok = s.word("true") || s.word("false") || s.word("null")
	default:
		ok = s.number()
	}
	if !ok {
		return nil
	}
	return s.data[start:s.at:s.at]
}

func (s *scanner) object(depth int, yield func(key, v value) bool) bool {
	return s.sequence(depth, '}', func() bool {
		key := s.value(depth + 1)
		if s.skipSpace(); !key.isString() || !s.take(':') {
			return false
		}
		v := s.value(depth + 1)
		return v != nil && yield(key, v)
	})
}

func (s *scanner) list(depth int, yield func(value) bool) bool {
	return s.sequence(depth, ']', func() bool {
		v := s.value(depth + 1)
		return v != nil && yield(v)
	})
}

// sequence passes over an opening bracket, items between commas, and the closing bracket.
func (s *scanner) sequence(depth int, closing byte, item func() bool) bool {
	if depth >= maxDepth {
		s.tooDeep = true
		return false
	}
	s.at++
	if s.skipSpace(); s.take(closing) {
		return true
	}
	for item() {
		if s.skipSpace(); !s.take(',') {
			return s.take(closing)
		}
	}
	return false
}

func (s *scanner) string() bool {
	data := s.data
	for i := s.at + 1; i < len(data); i++ {
		switch c := data[i]; {
		case c > '\\':
		case c == '"':
			s.at = i + 1
			return true
		case c < ' ':
			return false
		case c == '\\':
			if escapedRune(data[i:]) < 0 && (i+1 == len(data) || strings.IndexByte(escapeLetters, data[i+1]) < 0) {
				return false
			}
			i++
		}
	}
	return false
}

func (s *scanner) number() bool {
	s.take('-')
	if !s.take('0') && !s.digits() || s.take('.') && !s.digits() {
		return false
	}
	if s.take('e') || s.take('E') {
		_ = s.take('+') || s.take('-')
		return s.digits()
	}
	return true
}

func (s *scanner) digits() bool {
	start := s.at
	for c := s.peek(); '0' <= c && c <= '9'; c = s.peek() {
		s.at++
	}
	return s.at > start
}

func (s *scanner) word(word string) bool {
	if !bytes.HasPrefix(s.data[s.at:], []byte(word)) {
		return false
	}
	s.at += len(word)
	return true
}

func (s *scanner) skipSpace() {
	for c := s.peek(); c == ' ' || c == '\n' || c == '\r' || c == '\t'; c = s.peek() {
		s.at++
	}
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) peek() byte {
	if s.at < len(s.data) {
		return s.data[s.at]
	}
	return 0
}

// syntaxError describes malformed JSON in the words of encoding/json.
func syntaxError(data []byte) *Error {
	message := "the body is not valid JSON"
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		message += fmt.Sprintf(" (%v, at byte %d)", syntax, syntax.Offset)
	}
	return &Error{Code: codeInvalidJSON, Message: message + ": send one JSON object"}
}
