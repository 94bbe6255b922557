package provider

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"
)

type object = map[string]any

// thoughts gathers a reply's reasoning from the fields that services have added to Chat Completions. Each gets back
// just the fields that it sent, as it may refuse another's.
type thoughts struct {
	// texts holds DeepSeek's reasoning_content and vLLM's reasoning. DeepSeek wants an empty one back too.
	texts map[string][]byte
	// signatures holds Gemini's extra_content, by the number of its call.
	signatures map[int]json.RawMessage
	// details holds OpenRouter's reasoning_details.
	details []*detail
	// thinking and its signature come from the thinking chunks in Mistral's content.
	thinking  strings.Builder
	signature string
}

// detail is an entry of reasoning_details, whose text or summary comes in pieces.
type detail struct {
	fields    object
	textField string
	text      strings.Builder
}

func newThoughts() *thoughts {
	return &thoughts{texts: map[string][]byte{}, signatures: map[int]json.RawMessage{}}
}

// read keeps a delta's reasoning, and returns its text.
func (t *thoughts) read(delta string) (text string) {
	fields := gjson.Parse(delta)
	for _, name := range []string{"reasoning_content", "reasoning"} {
		if piece := fields.Get(name); piece.Type == gjson.String {
			t.texts[name] = append(t.texts[name], piece.Str...)
		}
	}
	for _, entry := range fields.Get("reasoning_details").Array() {
		if piece, isObject := entry.Value().(object); isObject {
			t.addDetail(piece)
		}
	}
	for _, chunk := range fields.Get("content").Array() { // plain text is a list of one
		if !chunk.IsObject() {
			text += chunk.Str
			continue
		}
		text += chunk.Get("text").Str
		t.signature += chunk.Get("signature").Str
		for _, piece := range chunk.Get("thinking.#.text").Array() {
			t.thinking.WriteString(piece.Str)
		}
	}
	return text
}

func (t *thoughts) readCall(number int, delta string) {
	if extra := gjson.Get(delta, "extra_content"); extra.Type != gjson.Null {
		t.signatures[number] = json.RawMessage(extra.Raw)
	}
}

// addDetail joins the pieces of a text, since a signature covers the whole of it.
func (t *thoughts) addDetail(piece object) {
	kind, _ := piece["type"].(string)
	textField := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[kind]
	if n := len(t.details); n == 0 || textField == "" || t.details[n-1].textField != textField || t.details[n-1].fields["signature"] != nil {
		t.details = append(t.details, &detail{fields: object{}, textField: textField})
	}
	last := t.details[len(t.details)-1]
	for name, value := range piece {
		if text, isText := value.(string); isText && name == textField {
			last.text.WriteString(text)
		} else if value != nil && value != "" {
			last.fields[name] = value
		}
	}
}

func (t *thoughts) size() int {
	size := t.thinking.Len()
	for _, text := range t.texts {
		size = max(size, len(text)) // some servers send the same text under both names
	}
	for _, signature := range t.signatures {
		size += len(signature)
	}
	return size
}

func (t *thoughts) addTo(message *openai.ChatCompletionAssistantMessageParam, text string) {
	fields := object{}
	for name, reasoning := range t.texts {
		fields[name] = string(reasoning)
	}
	var details []object
	for _, d := range t.details {
		whole := maps.Clone(d.fields)
		if d.textField != "" {
			whole[d.textField] = d.text.String()
		}
		details = append(details, whole)
	}
	if len(details) > 0 {
		fields["reasoning_details"] = details
	}
	if t.thinking.Len() > 0 {
		fields["content"] = t.chunksBefore(text)
	}
	message.SetExtraFields(fields)
	for i, call := range message.ToolCalls {
		if signature := t.signatures[i]; signature != nil {
			call.OfFunction.SetExtraFields(object{"extra_content": signature})
		}
	}
}

func (t *thoughts) chunksBefore(text string) []object {
	chunks := []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": t.thinking.String()}}}}
	if t.signature != "" {
		chunks[0]["signature"] = t.signature
	}
	if text != "" {
		chunks = append(chunks, object{"type": "text", "text": text})
	}
	return chunks
}
