package publisher

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// readElsewhere holds the fields, spelled as [textfile.Object.Fields] does, that are used under another name or by send itself.
var readElsewhere = []string{"type", "sessionid", "id", "text", "path", "toolcalls"}

// unusedFields returns the fields of an object that say something, and that its input does not keep for briefs.
func unusedFields(object textfile.Object, input event.Input) (unused []string) {
	if kind, _, body, wrapped := unwrap(object.Fields()); wrapped {
		if _, isKnowledge := input.(event.Knowledge); isKnowledge && kind == subject.Created {
			return nil // import keeps a task as a document, whose fields have other names
		}
		object.Data = body
	}
	if data, isCloudEvent := event.CloudEventData(object.Data); isCloudEvent {
		object.Data = data
	}
	switch typed := input.(type) {
	case nil, event.Forget: // a forget refuses what it does not know
		return nil
	case event.Task:
		return slices.DeleteFunc(slices.Sorted(maps.Keys(typed.Extra)), func(name string) bool {
			return strings.EqualFold(name, "type") || saysNothing(typed.Extra[name])
		})
	}
	encoded, _ := json.Marshal(input) // it was decoded from JSON
	kept := textfile.Object{Data: encoded}.Fields()
	warned := map[string]bool{}
	for _, warning := range event.WarningsOf(input) {
		name, _, _ := strings.Cut(warning.Message, " ")
		warned[name] = true
	}
	for name, value := range object.Fields() {
		if kept[name] == nil && !warned[name] && !saysNothing(value) && !slices.Contains(readElsewhere, name) {
			unused = append(unused, name)
		}
	}
	slices.Sort(unused)
	return unused
}

func saysNothing(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "false", "0", "[]", "{}"}, strings.Join(strings.Fields(textfile.String(value)), ""))
}

// noteIgnoredFields warns of each unusable field, and once of each field that is not used.
func (a *app) noteIgnoredFields(entries []entry) {
	type field struct {
		name   string
		ofTask bool
	}
	var (
		warnings []string
		fields   []field
	)
	having := map[field][]int{}
	for i, e := range entries {
		_, isTask := e.Input.(event.Task)
		for _, warning := range event.WarningsOf(e.Input) {
			warnings = append(warnings, e.place()+": warning: "+warning.Message)
		}
		for _, name := range e.unused {
			f := field{name, isTask}
			having[f] = append(having[f], i)
			if len(having[f]) == 1 {
				fields = append(fields, f)
			}
		}
	}
	for _, f := range fields {
		fate := "is dropped, as it is unknown"
		if f.ofTask {
			fate = `only passes through to task.ready, and no brief will show it; a task's outcome goes in the "output" of a result`
		}
		warnings = append(warnings, fmt.Sprintf("%s: warning: the field %.50q, in %s, %s", entries[having[f][0]].place(), f.name, count(len(having[f]), "event"), fate))
	}
	noteSome(a, "", warnings)
}
