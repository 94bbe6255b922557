package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
)

const briefKey = "brief"

// MarshalJSON writes the task with its Extra fields. Of a decoded task, each field that has not been edited is written as
// it came, even if it was unusable. So to publish one again, copy it and set the fields that differ.
func (t Task) MarshalJSON() ([]byte, error) {
	fields, err := t.fieldsWithEdits()
	if err != nil {
		return nil, err
	}
	var w objectWriter
	w.task(fields, t.Extra)
	return w.finish()
}

// fieldsWithEdits finds the edits by decoding the task's body again.
func (t Task) fieldsWithEdits() (object, error) {
	current, err := t.encodeFields()
	if err != nil || t.body == nil {
		return current, err
	}
	decoded, err := readTask(&object{members: t.body}).encodeFields()
	isEdited := func(m member) bool { return !bytes.Equal(current.value(m.name), decoded.value(m.name)) }
	fields := slices.DeleteFunc(slices.Clone(t.body), isEdited)
	for _, m := range current.members {
		if isEdited(m) {
			fields = append(fields, m)
		}
	}
	return object{members: fields}, err
}

// encodeFields returns the fields that are set, in the documented spelling.
func (t Task) encodeFields() (object, error) {
	type plain Task
	data, err := plainjson.Marshal(plain(t))
	fields, _ := readObject(data, taskNames) // a struct encodes as a well-formed object
	return fields, err
}

// UnmarshalJSON reads a task as [DecodeTask] does, but requires no field, and opens no envelope.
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

// MarshalJSON writes the task, its SessionID, and the brief with [] for its nil lists. A decoded task is written as it
// came, without later edits to its other fields.
func (r Ready) MarshalJSON() ([]byte, error) {
	fields := object{members: r.body}
	if r.body == nil {
		var err error
		if fields, err = r.encodeFields(); err != nil {
			return nil, err
		}
	}
	if r.SessionID != "" { // consumers route by it, so it always appears under this name, as a string
		session := member{key: value(`"session_id"`), value: quote(r.SessionID), name: "session_id"}
		fields.members = slices.Concat(fields.members, []member{session})
	}
	brief := &r.Brief
	brief.Keywords = lists.OrEmpty(brief.Keywords)
	brief.Pinned = lists.OrEmpty(brief.Pinned)
	brief.Hits = lists.OrEmpty(brief.Hits)
	brief.Places = lists.OrEmpty(brief.Places)
	brief.Restored = lists.OrEmpty(brief.Restored)
	brief.Missing = lists.OrEmpty(brief.Missing)
	brief.Omitted = lists.OrEmpty(brief.Omitted)
	brief.Warnings = lists.OrEmpty(brief.Warnings)
	if r.WaitForDependencies != (Wait{}) {
		brief.Blocked = lists.OrEmpty(brief.Blocked)
	}

	var w objectWriter
	const roomForTheRest = 2048
	w.out.Grow(len(r.Description) + (len(brief.Context)+len(brief.Prompt))*9/8 + roomForTheRest)
	w.task(fields, r.Extra)
	w.encode(briefKey, brief)
	return w.finish()
}

// UnmarshalJSON reads a task and its brief.
func (r *Ready) UnmarshalJSON(data []byte) error {
	if err := r.Task.UnmarshalJSON(data); err != nil || r.body == nil {
		return err
	}
	r.Brief = Brief{}
	for _, m := range slices.Backward(r.body) {
		if m.name == "" && m.key.literal() == briefKey {
			return json.Unmarshal(m.value, &r.Brief)
		}
	}
	return nil
}

// MarshalJSON also writes the unknown fields of a decoded request, by which its sender may know the report.
func (f Forgotten) MarshalJSON() ([]byte, error) {
	type plain Forgotten
	data, err := plainjson.Marshal(plain(f))
	return append(bytes.TrimSuffix(data, []byte("}")), f.unknown+"}"...), err
}

// objectWriter builds one JSON object, and keeps the first error.
type objectWriter struct {
	out bytes.Buffer
	err error
}

// task writes the known fields in each of their spellings, and then the extra ones. Of a repeated key, it writes the
// member that counts, so that any JSON library reads what we did.
func (w *objectWriter) task(fields object, extra map[string]json.RawMessage) {
	for _, name := range taskFields {
		picked := fields.pick(name)
		for i, m := range fields.members {
			if m.name == name && (&fields.members[i] == picked || !bytes.Equal(m.key, picked.key)) {
				w.key(m.key)
				w.out.Write(m.value)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		isWritten := slices.Contains(taskFields, key) && fields.pick(key) != nil
		if key != briefKey && !isWritten {
			w.encode(key, extra[key])
		}
	}
}

func (w *objectWriter) encode(name string, v any) {
	w.key(quote(name))
	if err := plainjson.Append(&w.out, v); err != nil && w.err == nil {
		w.err = fmt.Errorf("field %s: %w", excerpt(name), err)
	}
}

func (w *objectWriter) key(quoted value) {
	if w.out.Len() == 0 {
		w.out.WriteByte('{')
	} else {
		w.out.WriteByte(',')
	}
	w.out.Write(quoted)
	w.out.WriteByte(':')
}

func (w *objectWriter) finish() ([]byte, error) {
	if w.out.Len() == 0 {
		w.out.WriteByte('{')
	}
	w.out.WriteByte('}')
	return w.out.Bytes(), w.err
}
