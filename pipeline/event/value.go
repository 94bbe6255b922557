package event

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// value is one well-formed JSON value. Its methods read it as leniently as is safe.
type value []byte

func (v value) isString() bool { return len(v) > 0 && v[0] == '"' }
func (v value) isObject() bool { return len(v) > 0 && v[0] == '{' }
func (v value) isList() bool   { return len(v) > 0 && v[0] == '[' }
func (v value) isBool() bool   { return len(v) > 0 && (v[0] == 't' || v[0] == 'f') }

// isAbsent reports a missing field, or what serialisers write in place of one.
func (v value) isAbsent() bool { return len(v) == 0 || v[0] == 'n' || string(v) == `""` }

// instead says what a value should have been.
func (v value) instead(want string) error {
	got := excerpt(v.literal())
	switch {
	case v.isObject():
		got = "an object"
	case v.isList():
		got = "a list"
	}
	return fmt.Errorf("is %s: use %s", got, want)
}

// literal returns a string's characters, and any other value as it is written.
func (v value) literal() string {
	if !v.isString() {
		return string(v)
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, v) // half of a surrogate pair becomes U+FFFD
	return string(text)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func (v value) text() (string, error) {
	if v.isObject() || v.isList() || v.isBool() {
		return "", v.instead("a string")
	}
	return tidy(v.literal()), nil
}

// word is a text that names something, so the space around it means nothing.
func (v value) word() (string, error) {
	text, err := v.text()
	text = strings.TrimSpace(text)
	if len(text) > maxIDBytes {
		return "", fmt.Errorf("has %d bytes: use at most %d", len(text), maxIDBytes)
	}
	return text, err
}

func (v value) id() (string, error) {
	id, err := v.word()
	if !v.isString() {
		id = strings.TrimSuffix(id, ".0") // data frames write whole numbers so
	}
	return id, err
}

// session is left as it is, because it must equal a subject's token byte for byte.
func (v value) session() (string, error) {
	if _, err := v.word(); err != nil {
		return "", err
	}
	return v.literal(), nil
}

// anyText reads a string as its text and other JSON as compact JSON, with letters in place of \u escapes.
func (v value) anyText() (string, error) {
	if v.isString() {
		return v.text()
	}
	return tidy(v.compact()), nil
}

// content also reads the list of text blocks that chat APIs use for a message.
func (v value) content() (string, error) {
	var blocks []struct{ Text *string }
	if !v.isList() || json.Unmarshal(v, &blocks) != nil {
		return v.anyText()
	}
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		if block.Text == nil {
			return v.anyText()
		}
		texts[i] = *block.Text
	}
	return tidy(strings.Join(texts, "\n")), nil
}

func (v value) boolean() (bool, error) {
	switch strings.ToLower(strings.TrimSpace(v.literal())) {
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, v.instead("true or false")
}

func (v value) numberUpTo(limit float64) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(v.literal()), 64)
	return number, err == nil && number >= 0 && number <= limit
}

func (v value) count() (int, error) {
	number, ok := v.numberUpTo(math.MaxInt32)
	if !ok || number != math.Trunc(number) {
		return 0, v.instead("a whole number from 0 to 2147483647")
	}
	return int(number), nil
}

func (v value) score() (float64, error) {
	number, ok := v.numberUpTo(1)
	if !ok {
		return 0, v.instead("a number from 0 to 1, such as 0.3")
	}
	return number, nil
}

// optional tells a value that was given from one that was not.
func optional[T any](parse func(value) (T, error)) func(value) (*T, error) {
	return func(v value) (*T, error) {
		parsed, err := parse(v)
		if err != nil {
			return nil, err
		}
		return &parsed, nil
	}
}

// oneOf reads one of some names, in any spelling that a key may have.
func oneOf(names ...string) func(value) (string, error) {
	known, want := newVocabulary(names...), "one of "+strings.Join(names, ", ")
	return func(v value) (string, error) {
		if v.isString() {
			if name := known.find(v); name != "" {
				return name, nil
			}
		}
		return "", v.instead(want)
	}
}

// listOf reads a list, or a single item as a list of one. It returns the usable items even with an error.
func listOf[T any](parse func(value) (T, error)) func(value) ([]T, error) {
	return func(v value) (items []T, first error) {
		if !v.isList() {
			item, err := parse(v)
			if err != nil {
				return nil, err
			}
			return []T{item}, nil
		}
		parts, tooMany := split(make([]value, 0, 16), v, maxItems)
		for i, part := range parts[:min(len(parts), maxItems)] {
			if part.isAbsent() {
				continue
			}
			if item, err := parse(part); err == nil {
				items = append(items, item)
			} else if first == nil {
				first = fmt.Errorf("item %d %w", i+1, err)
			}
		}
		return items, cmp.Or(tooMany, first)
	}
}

var errTooManyItems = errors.New("has more than " + strconv.Itoa(maxItems) + " items: send fewer")

// commaListOf is listOf for items that hold no comma, so that "a, b" can mean two.
func commaListOf(parse func(value) (string, error)) func(value) ([]string, error) {
	parseList := listOf(parse)
	return func(v value) ([]string, error) {
		if v.isString() { // a comma is never part of an escape
			v = value("[" + strings.ReplaceAll(string(v), ",", `","`) + "]")
		}
		return parseList(v)
	}
}
