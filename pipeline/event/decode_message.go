package event

import "github.com/taskbrief/taskbrief/internal/lists"

var (
	messageNames = newVocabulary("role", "content", "text", "tool_calls")
	blockNames   = newVocabulary("type", "text", "content", "name", "input", "arguments", "function")

	parseChatRole = oneOf("user", "assistant", "system", "tool")
)

// parseSpeaker lower-cases the usual chat roles. Any other role is a name, and keeps its case.
func parseSpeaker(v value) (string, error) {
	if role, err := parseChatRole(v); err == nil {
		return role, nil
	}
	return v.word()
}

// parseMessage reads one of a segment's messages. The segment is warned of the first field that had to be ignored.
func parseMessage(segment *object, v value) (Message, error) {
	if v.isString() {
		content, err := v.text()
		return Message{Content: content}, err
	}
	o, err := v.nested(messageNames, `{"role", "content"}`)
	if err != nil {
		return Message{}, err
	}
	message := Message{
		Role:    read(&o, "role", parseSpeaker),
		Content: readTurn(&o),
	}
	if len(segment.ignored) == 0 && len(o.ignored) > 0 {
		segment.ignored = []problem{{"messages." + o.ignored[0].field, o.ignored[0].err}}
	}
	return message, o.nestedProblem()
}

// readTurn reads what a turn said, and then the tools that it called.
func readTurn(o *object) string {
	said := read(o, o.either("content", "text"), func(v value) (string, error) {
		if v.isList() {
			if text, err := parseBlocks(v); err == nil && !isBlank(text) {
				return text, nil
			}
		}
		return v.content()
	})
	return lists.JoinNonEmpty("\n", said, readIfUsable(o, "tool_calls", parseBlocks))
}

// parseBlocks reads a chat API's list of content blocks or of tool calls.
func parseBlocks(v value) (string, error) {
	lines, err := listOf(parseBlock)(v)
	return lists.JoinNonEmpty("\n", lines...), err
}

func parseBlock(v value) (string, error) {
	const want = "a content block"
	o, err := v.nested(blockNames, want)
	switch {
	case err != nil:
		return "", err
	case o.has("text"):
		return read(&o, "text", value.anyText), nil
	case o.has("function") && !o.has("name"):
		return parseBlock(o.value("function"))
	case o.has("name") && (o.has("input") || o.has("arguments")):
		return read(&o, "name", value.anyText) + " " + read(&o, o.either("input", "arguments"), value.anyText), nil
	case o.has("type") && o.has("content"):
		return read(&o, "content", value.content), nil
	case o.has("type"):
		return v.anyText()
	}
	return "", v.instead(want)
}
