package xmlform

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

// The form is not XML, and encoding/xml cannot read it: models do not escape the code that they write.
const (
	cdataStart  = "<![CDATA["
	cdataEnd    = "]]>"
	maxTagBytes = 68
	space       = " \t\r\n"
)

var (
	openingTag = regexp.MustCompile(`^<([\w.-]{1,64})>`)
	closingTag = regexp.MustCompile(`</([\w.-]{1,64})>`)
)

// parse returns the first call in a text, and where it starts. A tag that is quoted, in fenced data or in the
// model's thoughts is no call, so a model may repeat what it has read.
func parse(text string, tools map[string]chat.Tool) (call chat.Call, start int, found bool) {
	quoted, lineStart := false, true
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\n':
			quoted, lineStart = false, true
		case lineStart && c != ' ' && c != '\t':
			quoted, lineStart = c == '>', false
		}
		if text[at] != '<' || quoted || at > 0 && text[at-1] == '`' {
			continue
		}
		name, rest := cutTag(text[at:])
		if name == "think" || name == "thinking" || name != "" && strings.HasPrefix(text[at:], chat.FencePrefix) {
			length := strings.Index(text[at:], "</"+name+">")
			if length < 0 {
				break
			}
			at += length
		} else if tool, known := tools[name]; known && strings.HasPrefix(strings.TrimLeft(rest, space), "<") {
			arguments, whole := parseArguments(rest, tool)
			return chat.Call{Name: name, Arguments: arguments}, at, whole
		}
	}
	return chat.Call{}, 0, false
}

// cutTag returns the name of the opening tag that starts a text, if one does, and what follows it.
func cutTag(text string) (name, rest string) {
	match := openingTag.FindStringSubmatch(text[:min(len(text), maxTagBytes)])
	if match == nil {
		return "", text
	}
	return match[1], text[len(match[0]):]
}

// parseArguments reads up to the tool's closing tag, and returns a JSON object.
func parseArguments(text string, tool chat.Tool) (arguments string, whole bool) {
	values := map[string]any{}
	for {
		if text = strings.TrimLeft(text, space); strings.HasPrefix(text, "</"+tool.Name+">") {
			encoded, err := json.Marshal(values)
			return string(encoded), err == nil
		}
		name, rest := cutTag(text)
		if name == "" {
			return "", false
		}
		value, rest, ended := cutValue(rest, name, tool)
		if !ended {
			return "", false
		}
		property, _ := propertiesOf(tool)[name].(map[string]any)
		values[name], text = typed(value, property), rest
	}
}

// cutValue ends a value at the first of its closing tags that is followed by another argument or the call's end.
func cutValue(text, name string, tool chat.Tool) (value, rest string, ended bool) {
	closing := "</" + name + ">"
	inside, wrapped := strings.CutPrefix(strings.TrimLeft(text, space), cdataStart)
	if wrapped {
		text = inside
	}
	for at := 0; ; {
		length := strings.Index(text[at:], closing)
		if length < 0 {
			return "", "", false
		}
		value, at = text[:at+length], at+length+len(closing)
		rest = strings.TrimLeft(text[at:], space)
		next, _ := cutTag(rest)
		if _, isArgument := propertiesOf(tool)[next]; (!isArgument || next == name) && !strings.HasPrefix(rest, "</"+tool.Name+">") {
			continue
		}
		if !wrapped {
			return strings.TrimPrefix(value, "\n"), rest, true // the line feed after a tag is layout
		}
		if value, ended = strings.CutSuffix(strings.TrimRight(value, space), cdataEnd); ended {
			return value, rest, true
		}
	}
}

// typed reads a value as its schema asks. What does not fit stays text, for the tool to refuse with a reason.
func typed(value string, property map[string]any) any {
	trimmed := strings.TrimSpace(value)
	isArray := strings.HasPrefix(trimmed, "[") && json.Valid([]byte(trimmed))
	switch {
	case hasType(property, "string"):
		return value
	case isTextList(property) && !isArray:
		lines := []string{}
		for line := range strings.Lines(trimmed) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, line)
			}
		}
		return lines
	case json.Valid([]byte(trimmed)):
		return json.RawMessage(trimmed)
	}
	return value
}
