package mcptools

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

type object = map[string]any

// maxBranches bounds the work on one schema, whose references may form a cycle.
const maxBranches = 200

// plainObject returns a schema that is an object of properties at its top. Anthropic and OpenAI refuse a whole request
// for one tool with anything else there. It takes all that the given schema does, and the server checks the rest.
// The hint tells the model of the alternatives that were merged.
func plainObject(given any) (schema object, hint string) {
	root, _ := given.(object)
	f := flattener{root: root}
	flat := f.flatten(root)
	schema = object{}
	maps.Copy(schema, root)
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "$ref", "not", "enum", "const", "if", "then", "else", "required"} {
		delete(schema, keyword)
	}
	schema["type"], schema["properties"] = "object", flat.properties
	if len(flat.required) > 0 {
		schema["required"] = flat.required
	}
	if len(f.choices) > 1 {
		hint = "\nGive one of these sets of arguments: " + strings.Join(f.choices, ", ") + "."
	}
	return schema, hint
}

type flattener struct {
	root     object
	branches int
	choices  []string
}

type arguments struct {
	properties object
	required   []any
}

func (f *flattener) flatten(given any) arguments {
	flat := arguments{properties: object{}}
	schema, _ := given.(object)
	if f.branches++; f.branches > maxBranches {
		return flat
	}
	properties, _ := schema["properties"].(object)
	flat.add(arguments{properties, listOf(schema["required"])})
	if reference, refers := schema["$ref"].(string); refers {
		flat.add(f.flatten(f.resolve(reference)))
	}
	for _, branch := range listOf(schema["allOf"]) {
		flat.add(f.flatten(branch))
	}
	flat.add(f.either(listOf(schema["anyOf"])))
	flat.add(f.either(listOf(schema["oneOf"])))
	return flat
}

// either offers the properties of every branch, and requires those that all of them do.
func (f *flattener) either(branches []any) arguments {
	merged := arguments{properties: object{}}
	for i, branch := range branches {
		flat := f.flatten(branch)
		merged.add(arguments{properties: flat.properties})
		if choice := fmt.Sprint(flat.required); len(flat.required) > 0 && !slices.Contains(f.choices, choice) {
			f.choices = append(f.choices, choice)
		}
		if i == 0 {
			merged.required = flat.required
		}
		merged.required = slices.DeleteFunc(slices.Clone(merged.required), func(name any) bool { return !slices.Contains(flat.required, name) })
	}
	return merged
}

func (a *arguments) add(other arguments) {
	for name, property := range other.properties {
		if known, taken := a.properties[name]; taken && !reflect.DeepEqual(known, property) {
			property = object{"anyOf": slices.Concat(alternatives(known), alternatives(property))}
		}
		a.properties[name] = property
	}
	for _, name := range other.required {
		if _, isName := name.(string); isName && !slices.Contains(a.required, name) {
			a.required = append(a.required, name)
		}
	}
}

func alternatives(property any) []any {
	if schema, _ := property.(object); len(schema) == 1 && schema["anyOf"] != nil {
		return listOf(schema["anyOf"])
	}
	return []any{property}
}

// resolve follows a reference within the schema. Any other gives nil.
func (f *flattener) resolve(reference string) any {
	var found any = object{"#": f.root}
	for name := range strings.SplitSeq(reference, "/") {
		parent, _ := found.(object)
		found = parent[strings.NewReplacer("~1", "/", "~0", "~").Replace(name)]
	}
	return found
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}
