// Package xmlform gives tools to a model that has no tool calls of its own: it writes them as XML-like tags.
package xmlform

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

// Usage tells a model how to write a call.
const Usage = `To use a tool, end your reply with its name as a tag, and a tag inside for each argument:

<tool_name>
<argument_name>value</argument_name>
</tool_name>

Use one tool in a reply, and then stop: its result comes in the next message. Write text as it is, without escaping. ` +
	`Write a list of texts one to a line, and other values as JSON. If a value holds tags of this form, wrap it in <![CDATA[ and ]]>.`

// maxLooks bounds how often a reply is parsed while it streams, as each look reads all of it.
const maxLooks = 16

type model struct {
	inner chat.Model
	tools map[string]chat.Tool
}

// Wrap returns a model whose calls are read from inner's text. Give it every tool, allowed or not, so that a call
// to a forbidden one can be refused by name.
func Wrap(inner chat.Model, tools []chat.Tool) chat.Model {
	m := model{inner: inner, tools: map[string]chat.Tool{}}
	for _, tool := range tools {
		m.tools[tool.Name] = tool
	}
	return m
}

// Reply ends the stream at the first whole call: what a model writes after it tends to be an invented result.
func (m model) Reply(ctx context.Context, request chat.Request) (chat.Reply, error) {
	plain := chat.Request{System: request.System, Enough: m.watch()}
	for _, message := range request.Messages {
		plain.Messages = append(plain.Messages, m.flatten(message))
	}
	reply, err := m.inner.Reply(ctx, plain)
	if err != nil {
		return reply, err
	}
	reply.Calls, reply.Original = nil, chat.Original{} // the model gets its reply back as text alone
	if call, start, found := parse(reply.Text, m.tools); found {
		reply.Text, reply.Calls, reply.Cut = strings.TrimSuffix(strings.TrimSpace(reply.Text[:start]), "```xml"), []chat.Call{call}, false
	}
	return reply, nil
}

// watch parses a growing text only when a tool's closing tag has just arrived.
func (m model) watch() func(text string) bool {
	seen, looks := 0, 0
	return func(text string) bool {
		from := max(seen-maxTagBytes, 0)
		isNew := false
		for _, tag := range closingTag.FindAllStringSubmatchIndex(text[from:], -1) {
			_, isTool := m.tools[text[from+tag[2]:from+tag[3]]]
			isNew = isNew || isTool && from+tag[1] > seen
		}
		if seen = len(text); !isNew || looks == maxLooks {
			return false
		}
		looks++
		_, _, found := parse(text, m.tools)
		return found
	}
}

// flatten writes calls and results as text.
func (m model) flatten(message chat.Message) chat.Message {
	var parts []string
	for _, result := range message.Results {
		parts = append(parts, fmt.Sprintf("Result of %s:\n%s", result.Call.Name, chat.Fence(result.Text)))
	}
	if message.Text != "" {
		parts = append(parts, message.Text)
	}
	for _, call := range message.Calls {
		parts = append(parts, Write(call))
	}
	return chat.Message{FromModel: message.FromModel, Text: strings.Join(parts, "\n\n")}
}

// Write returns a call in the form that is parsed.
func Write(call chat.Call) string {
	var arguments map[string]json.RawMessage
	_ = json.Unmarshal([]byte(call.Arguments), &arguments) // what cannot be read is shown as no arguments
	lines := []string{"<" + call.Name + ">"}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		value := string(arguments[name])
		_ = json.Unmarshal(arguments[name], &value) // any other value stays JSON
		if strings.Contains(value, "</"+name+">") || strings.HasPrefix(strings.TrimSpace(value), cdataStart) {
			value = cdataStart + value + cdataEnd
		} else if strings.Contains(value, "\n") {
			value = "\n" + value
		}
		lines = append(lines, fmt.Sprintf("<%s>%s</%s>", name, value, name))
	}
	return strings.Join(append(lines, "</"+call.Name+">"), "\n")
}

// Describe lists a tool's arguments, which an endpoint does by itself for native calls.
func Describe(tool chat.Tool) string {
	lines := []string{"<" + tool.Name + ">"}
	properties := propertiesOf(tool)
	required, _ := tool.Schema["required"].([]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		property, _ := properties[name].(map[string]any)
		about, _ := property["description"].(string)
		if shape := shapeOf(property); shape != "" {
			about += " (" + shape + ")"
		}
		if !slices.Contains(required, any(name)) {
			about += " (optional)"
		}
		lines = append(lines, fmt.Sprintf("<%s>%s</%s>", name, strings.TrimSpace(about), name))
	}
	return strings.Join(append(lines, "</"+tool.Name+">"), "\n")
}

func shapeOf(property map[string]any) string {
	switch {
	case isTextList(property):
		return "one to a line"
	case property["type"] == "string" && property["enum"] == nil:
		return ""
	}
	shape := maps.Clone(property)
	delete(shape, "description")
	schema, _ := json.Marshal(shape) // it came from JSON
	return string(schema)
}

func propertiesOf(tool chat.Tool) map[string]any {
	properties, _ := tool.Schema["properties"].(map[string]any)
	return properties
}

func isTextList(property map[string]any) bool {
	items, _ := property["items"].(map[string]any)
	return hasType(property, "array") && hasType(items, "string")
}

func hasType(property map[string]any, name string) bool {
	several, _ := property["type"].([]any)
	return property["type"] == name || slices.Contains(several, any(name))
}
