// Package graphfile reads a file of tasks that depend on one another, and puts them in order.
package graphfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/internal/text/yamltext"
)

const (
	listKey = "tasks"
	layout  = "write a list of tasks, alone or under " + listKey
	// maxAliasBytes lets thousands of tasks share a few pages of text.
	maxAliasBytes = 32 << 20
)

// fence is a line around a graph that was copied from a chat. One within a task's text is indented.
var fence = regexp.MustCompile("(?m)^```.*$")

// objectsOf returns the tasks of a YAML or JSON file, each as a JSON object.
func objectsOf(file textfile.File, warn func(error)) ([]textfile.Object, error) {
	objects, err := file.Objects()
	if err != nil && !strings.HasPrefix(strings.ToLower(filepath.Ext(file.Name)), ".json") {
		return fromYAML(file, warn)
	}
	if err != nil || len(objects) != 1 {
		return objects, err
	}
	fields := objects[0].Fields()
	list := fields[listKey]
	if list == nil || fields["id"] != nil {
		return objects, nil
	}
	var written map[string]json.RawMessage
	_ = json.Unmarshal(objects[0].Data, &written) // Objects has checked it
	for key := range written {
		if !strings.EqualFold(key, listKey) && !isAside(key) {
			return nil, file.Errorf(objects[0].Line, "%q has no meaning here: %s", key, layout)
		}
	}
	before, _, _ := bytes.Cut(file.Text, list)
	if list[0] != '[' {
		return nil, file.Errorf(1+bytes.Count(before, []byte("\n")), "this is not a list: %s", layout)
	}
	file.Text = append(bytes.Repeat([]byte("\n"), bytes.Count(before, []byte("\n"))), list...) // so that lines keep their numbers
	return file.Objects()
}

// isAside reports a key that may stand beside the list, to hold YAML anchors or to name a schema.
func isAside(key string) bool { return strings.HasPrefix(key, "x-") || strings.HasPrefix(key, "$") }

func fromYAML(file textfile.File, warn func(error)) (objects []textfile.Object, err error) {
	text := fence.ReplaceAll(file.Text, nil)
	roots, err := yamltext.Parse(text, maxAliasBytes)
	if err != nil {
		return nil, fmt.Errorf("%w: %s cannot be read as YAML or JSON: %w", textfile.ErrInvalid, file.Name, err)
	}
	for _, cut := range yamltext.Cuts(text, roots) {
		if cut.Likely {
			return nil, file.Errorf(cut.Value.Line, "%w", cut)
		}
		if isProse(cut) {
			warn(file.Errorf(cut.Value.Line, "%w", cut))
		}
	}
	for _, root := range roots {
		keepAsTyped(root)
		tasks, err := tasksOf(file, root)
		if err != nil {
			return nil, err
		}
		for _, task := range tasks {
			var fields map[string]any
			if task.Kind != yaml.MappingNode {
				return nil, file.Errorf(task.Line, "this is not a task: give it an id and a subject, as in {id: build, subject: Build it}")
			}
			err := yamltext.Decode(task, &fields)
			var data []byte
			if err == nil {
				data, err = plainjson.Marshal(fields)
			}
			if err != nil {
				return nil, file.Errorf(task.Line, "%w", err)
			}
			objects = append(objects, textfile.Object{Line: task.Line, Data: data})
		}
	}
	return objects, nil
}

// isProse tells a sentence, which may hold a # by itself, from an id or a setting with a comment.
func isProse(cut yamltext.Cut) bool {
	return strings.Contains(cut.Value.Value, " ") || strings.EqualFold(cut.Key, "subject") || strings.EqualFold(cut.Key, "description")
}

// tasksOf takes a list, a list under its key, or a document that is one task.
func tasksOf(file textfile.File, root *yaml.Node) ([]*yaml.Node, error) {
	list := root
	var other *yaml.Node
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		switch key := root.Content[i]; {
		case strings.EqualFold(key.Value, "id"):
			return []*yaml.Node{root}, nil
		case strings.EqualFold(key.Value, listKey) && list == root:
			list = root.Content[i+1]
		case !isAside(key.Value) && other == nil:
			other = key
		}
	}
	switch {
	case other != nil:
		return nil, file.Errorf(other.Line, "%q has no meaning here: %s", other.Value, layout)
	case list.Kind != yaml.SequenceNode && list.ShortTag() != "!!null":
		return nil, file.Errorf(list.Line, "this is not a list: %s", layout)
	}
	return list.Content, nil
}

// keepAsTyped turns into text each key, and each value that YAML would spell differently once read: the id 1.10, the id
// 007, a date.
func keepAsTyped(node *yaml.Node) {
	for i, child := range node.Content {
		keepAsTyped(child)
		if child.Kind != yaml.ScalarNode || child.ShortTag() == "!!merge" {
			continue
		}
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; isKey || !isSpeltAsJSON(child) {
			child.Tag = "!!str"
		}
	}
}

func isSpeltAsJSON(scalar *yaml.Node) bool {
	var value any
	if scalar.ShortTag() == "!!str" || scalar.Decode(&value) != nil {
		return false
	}
	encoded, _ := json.Marshal(value) // infinity has no spelling
	return value == nil || strings.EqualFold(string(encoded), scalar.Value)
}
