package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
)

const briefKey = "brief"

// origin is a task as it was written, and what that decoded to. Comparing a task with decoded
// shows which fields a program has changed since.
type origin struct {
	object
	decoded Task
}

type taskField struct {
	name    string
	pointer any
}

func (t *Task) fields() [14]taskField {
	return [...]taskField{
		{"id", &t.ID}, {"session_id", &t.SessionID}, {"subject", &t.Subject}, {"description", &t.Description},
		{"role", &t.Role}, {"context", &t.Context}, {"depends_on", &t.DependsOn}, {"attempt", &t.Attempt},
		{"recent", &t.Recent}, {"scopes", &t.Scopes}, {"remember", &t.Remember}, {"auto_search", &t.AutoSearch},
		{waitKey, &t.WaitForDependencies}, {"tags", &t.Tags},
	}
}

// snapshot copies all that a program could change in place.
func (t Task) snapshot() Task {
	t.Context, t.DependsOn = slices.Clone(t.Context), slices.Clone(t.DependsOn)
	t.Recent, t.Scopes, t.Remember = slices.Clone(t.Recent), slices.Clone(t.Scopes), clone(t.Remember)
	t.Tags = slices.Clone(t.Tags)
	o := &t.AutoSearch
	o.Enabled, o.Exact, o.Explain, o.Sections = clone(o.Enabled), clone(o.Exact), clone(o.Explain), clone(o.Sections)
	o.MaxResults, o.MinScore, o.TokenBudget = clone(o.MaxResults), clone(o.MinScore), clone(o.TokenBudget)
	o.Kinds, o.Exclude, o.WhyNot = slices.Clone(o.Kinds), slices.Clone(o.Exclude), slices.Clone(o.WhyNot)
	o.Tags, o.ExcludeTags = slices.Clone(o.Tags), slices.Clone(o.ExcludeTags)
	return t
}

func clone[T any](pointer *T) *T {
	if pointer == nil {
		return nil
	}
	return new(*pointer)
}

// MarshalJSON writes the task with its Extra fields. Of a decoded task, each field that has not
// been changed since is written as it came, even if it was unusable.
func (t Task) MarshalJSON() ([]byte, error) {
	var w objectWriter
	w.task(&t)
	return w.finish()
}

// UnmarshalJSON reads a task as [DecodeTask] does, but requires no field.
func (t *Task) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	o, malformed := readBody(bytes.Clone(data), taskNames)
	if malformed != nil {
		return malformed
	}
	*t = readTask(&o)
	return nil
}

// MarshalJSON writes the task as [Task.MarshalJSON] does, and then the brief, with [] for its nil lists.
func (r Ready) MarshalJSON() ([]byte, error) {
	b := &r.Brief
	b.Keywords, b.Missing, b.Omitted = orEmpty(b.Keywords), orEmpty(b.Missing), orEmpty(b.Omitted)
	if r.WaitForDependencies != (Wait{}) {
		b.Blocked = orEmpty(b.Blocked)
	}
	b.Pinned, b.Hits, b.Restored, b.Warnings = orEmpty(b.Pinned), orEmpty(b.Hits), orEmpty(b.Restored), orEmpty(b.Warnings)

	var w objectWriter
	const roomForTheRest = 2048
	w.out.Grow(len(r.Description) + (len(b.Context)+len(b.Prompt))*9/8 + roomForTheRest)
	w.task(&r.Task)
	w.field(briefKey, b)
	return w.finish()
}

// UnmarshalJSON reads a task and its brief.
func (r *Ready) UnmarshalJSON(data []byte) error {
	if err := r.Task.UnmarshalJSON(data); err != nil || r.origin == nil {
		return err
	}
	r.Brief = Brief{}
	for _, m := range slices.Backward(r.origin.members) {
		if m.name == "" && m.key.literal() == briefKey {
			return json.Unmarshal(m.value, &r.Brief)
		}
	}
	return nil
}

// MarshalJSON also writes the unknown fields of a decoded request, by which its sender may know the report.
func (f Forgotten) MarshalJSON() ([]byte, error) {
	type fields Forgotten
	var w objectWriter
	if w.err = plainjson.Append(&w.out, fields(f)); w.err == nil {
		w.out.Truncate(w.out.Len() - len("}"))
		w.out.WriteString(f.unknown)
	}
	return w.finish()
}

func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// objectWriter builds one JSON object, and keeps the first error.
type objectWriter struct {
	out bytes.Buffer
	err error
}

func (w *objectWriter) task(t *Task) {
	var decoded [14]taskField
	if t.origin != nil {
		decoded = t.origin.decoded.fields()
	}
	for i, field := range t.fields() {
		unchanged := reflect.DeepEqual(field.pointer, decoded[i].pointer)
		isSet := field.name == "id" || !reflect.ValueOf(field.pointer).Elem().IsZero()
		// Consumers route by session_id, so it always appears under that name, as a string.
		rewrite := isSet && (!unchanged || field.name == "session_id")
		if unchanged {
			w.original(t.origin, field.name, rewrite)
		}
		if rewrite {
			w.field(field.name, field.pointer)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.Extra)) {
		if key != briefKey && taskNames[string(fold(nil, []byte(key)))] != key || key == "" {
			w.field(key, t.Extra[key])
		}
	}
}

// original writes each spelling of a field once, as it came.
func (w *objectWriter) original(from *origin, name string, skipExact bool) {
	picked := from.pick(name)
	for i := range from.members {
		m := &from.members[i]
		if m.name != name || skipExact && m.key.literal() == name || m != picked && bytes.Equal(m.key, picked.key) {
			continue
		}
		w.separate()
		w.out.Write(m.key)
		w.out.WriteByte(':')
		w.out.Write(m.value)
	}
}

func (w *objectWriter) field(name string, v any) {
	w.separate()
	_ = plainjson.Append(&w.out, name) // a string always encodes
	w.out.WriteByte(':')
	if err := plainjson.Append(&w.out, v); err != nil && w.err == nil {
		w.err = fmt.Errorf("field %s: %w", excerpt(name), err)
	}
}

func (w *objectWriter) separate() {
	if w.out.Len() == 0 {
		w.out.WriteByte('{')
	} else {
		w.out.WriteByte(',')
	}
}

func (w *objectWriter) finish() ([]byte, error) {
	if w.err != nil {
		return nil, w.err
	}
	if w.out.Len() == 0 {
		w.out.WriteByte('{')
	}
	w.out.WriteByte('}')
	return w.out.Bytes(), nil
}
