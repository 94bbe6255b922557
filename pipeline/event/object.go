package event

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
)

// vocabulary maps folded spellings to the names that the docs use.
type vocabulary map[string]string

func newVocabulary(names ...string) vocabulary {
	known := vocabulary{}
	for _, name := range names {
		known[string(plainjson.AppendFoldedKey(nil, []byte(name)))] = name
	}
	return known
}

// find returns the name that a JSON string spells, or "".
func (known vocabulary) find(quoted value) string {
	spelling := []byte(quoted[1 : len(quoted)-1])
	if bytes.IndexByte(spelling, '\\') >= 0 {
		spelling = []byte(quoted.literal())
	}
	var buffer [32]byte
	return known[string(plainjson.AppendFoldedKey(buffer[:0], spelling))]
}

type member struct {
	key, value value
	name       string // "" for an unknown key
}

func (m member) isExact() bool { return string(m.key[1:len(m.key)-1]) == m.name }

// object is a JSON object that is being read, and what was wrong with the fields read so far.
type object struct {
	members  []member
	problems []problem
	// ignored holds the problems that never cost the event.
	ignored []problem
}

type problem struct {
	field string
	err   error
}

func (p problem) Error() string { return p.field + " " + p.err.Error() }

// readBody splits a message's body. After an error, it still holds the fields before the fault.
func readBody(data []byte, known vocabulary) (object, *Error) {
	return readObject(asUTF8(data), known)
}

func readObject(data []byte, known vocabulary) (object, *Error) {
	switch start := bytes.TrimLeft(data, jsonSpace); {
	case len(start) == 0:
		return object{}, &Error{Code: codeInvalidJSON, Message: "the body is empty: send one JSON object"}
	case start[0] != '{':
		return object{}, &Error{Code: codeInvalidJSON, Message: "the body is not a JSON object: send one object, in { }, a message"}
	}
	parts, err := split(make([]value, 0, 32), data, 2*maxItems+1)
	o := object{members: make([]member, len(parts)/2)}
	for i := range o.members {
		key := parts[2*i]
		o.members[i] = member{key: key, value: parts[2*i+1], name: known.find(key)}
	}
	switch {
	case err == nil:
		return o, nil
	case errors.Is(err, errTooDeep):
		return o, &Error{Code: codeOverLimit, Message: fmt.Sprintf("the body is nested more than %d levels deep: flatten it", maxDepth)}
	case errors.Is(err, errTooManyItems):
		return o, &Error{Code: codeOverLimit, Message: fmt.Sprintf("the body has more than %d fields: send fewer", maxItems)}
	}
	return o, syntaxError(data)
}

// nested splits an object inside an event.
func (v value) nested(known vocabulary, want string) (object, error) {
	if !v.isObject() {
		return object{}, v.instead(want)
	}
	o, err := readObject(v, known)
	if err != nil {
		return object{}, fmt.Errorf("has more than %d fields: send fewer", maxItems)
	}
	return o, nil
}

// pick returns the member that counts for a name, or nil. Of several, a value beats an absent
// one, then the documented spelling beats others, then the last wins.
func (o *object) pick(name string) *member {
	var best *member
	bestRank := 0
	for i := range o.members {
		m, rank := &o.members[i], 0
		if m.name != name {
			continue
		}
		if !m.value.isAbsent() {
			rank += 2
		}
		if m.isExact() {
			rank++
		}
		if rank >= bestRank {
			best, bestRank = m, rank
		}
	}
	return best
}

// value returns what counts for a name, which is empty if the object lacks it.
func (o *object) value(name string) value {
	if m := o.pick(name); m != nil {
		return m.value
	}
	return nil
}

func (o *object) has(name string) bool { return !o.value(name).isAbsent() }

// either returns the name to read: the first, unless only its alias is present.
func (o *object) either(name, alias string) string {
	if !o.has(name) && o.has(alias) {
		return alias
	}
	return name
}

// read parses a field, and notes a problem if it is unusable. An absent field is the zero value.
func read[T any](o *object, name string, parse func(value) (T, error)) (parsed T) {
	v := o.value(name)
	if v.isAbsent() {
		return parsed
	}
	parsed, err := parse(v)
	if err != nil {
		o.problems = append(o.problems, problem{name, err})
	}
	return parsed
}

// readIfUsable reads a field that an earlier release ignored. Stored events may hold it in any shape, so what cannot
// be used costs a warning, and never its event.
func readIfUsable[T any](o *object, name string, parse func(value) (T, error)) T {
	lenient := object{members: o.members}
	parsed := read(&lenient, name, parse)
	o.ignored = append(o.ignored, lenient.problems...)
	return parsed
}

// nestedProblem returns the first problem, worded to follow the name of the field that holds o.
func (o *object) nestedProblem() error {
	if len(o.problems) == 0 {
		return nil
	}
	return fmt.Errorf("has a %q that %w", o.problems[0].field, o.problems[0].err)
}

// refusal returns the first problem with one of the named fields, or with any field if none is named.
func (o *object) refusal(names ...string) *Error {
	for _, p := range o.problems {
		matters := len(names) == 0 || slices.Contains(names, p.field)
		switch {
		case matters && errors.Is(p.err, errTooManyItems):
			return &Error{Code: codeOverLimit, Message: p.Error()}
		case matters:
			return &Error{Code: codeInvalidField, Message: p.Error()}
		}
	}
	return nil
}

func (o *object) warnings() []Warning {
	var warnings []Warning
	for _, p := range slices.Concat(o.problems, o.ignored) {
		warnings = append(warnings, Warning{Code: codeIgnoredField, Message: p.Error()})
	}
	return warnings
}

func missing(absent bool, message string) *Error {
	if !absent {
		return nil
	}
	return &Error{Code: codeMissingField, Message: message}
}

// firstError returns the first of errs that is set, marked with the event that it is about.
func firstError(id, session string, errs ...*Error) error {
	for _, err := range errs {
		if err != nil {
			err.ID, err.SessionID = id, session
			return err
		}
	}
	return nil
}
