package agent

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// service is a provider as its documentation and its users' bug reports describe it. Its model reasons in every reply.
type service struct {
	// refuse returns the message of a 400, or nothing.
	refuse func(r *request) string
	events func(r *request, answer reply) []with
}

const thought = "Let me weigh that up."

// services holds them by the model's name and the path. A path that is absent answers 404.
var services = map[string]service{
	"scripted /v1/chat/completions": {refuseCompletions, completions(nil, nil)},
	"gpt /v1/chat/completions": {refuse: func(*request) string {
		return "Function tools with reasoning_effort are not supported for gpt in /v1/chat/completions. To use function tools, use /v1/responses"
	}},
	"gpt /v1/responses":   {refuseResponses, responsesEvents},
	"claude /v1/messages": {refuseMessages, messagesEvents},
	"deepseek /v1/chat/completions": {
		wantBack(func(message with) bool { return message["reasoning_content"] == thought }),
		completions(func(piece string) with { return with{"reasoning_content": piece, "content": nil} }, nil),
	},
	"gemini /v1/chat/completions": {
		wantBack(func(message with) bool {
			return textOf(list(message["tool_calls"])[0]["extra_content"]) == thought+"\n"
		}),
		completions(nil, with{"google": with{"thought_signature": thought}}),
	},
	"router /v1/chat/completions": {
		wantBack(func(message with) bool {
			details := list(message["reasoning_details"])
			return len(details) == 1 && details[0]["text"] == thought && details[0]["signature"] == "signed"
		}),
		completions(func(piece string) with {
			signature := map[bool]any{true: "signed"}[strings.HasSuffix(piece, ".")]
			return with{"reasoning": piece, "reasoning_details": []with{{"type": "reasoning.text", "index": 0, "text": piece, "signature": signature}}}
		}, nil),
	},
	"mistral /v1/chat/completions": {refuseMistral, completions(func(piece string) with {
		return with{"content": []with{{"type": "thinking", "thinking": []with{{"type": "text", "text": piece}}}}}
	}, nil)},
	"ollama /v1/chat/completions": {refuseCompletions, func(*request, reply) []with {
		return []with{{"system_fingerprint": "fp_ollama", "choices": []with{{"delta": with{"content": "What was my task?"}, "finish_reason": "stop"}}}}
	}},
	"ollama /api/chat": {refuseOllama, ollamaEvents},
}

func list(value any) (items []with) {
	all, _ := value.([]any)
	for _, item := range all {
		items = append(items, item.(with))
	}
	return items
}

func refuseSchemas(r *request) string {
	for _, tool := range r.body.Tools {
		schema := tool.schema()
		if schema["type"] != "object" || schema["anyOf"] != nil || schema["oneOf"] != nil || schema["allOf"] != nil || schema["not"] != nil {
			return "a schema must be an object, without oneOf, allOf, anyOf or not at the top level"
		}
	}
	return ""
}

func refuseCompletions(r *request) string {
	var open []any
	for _, message := range list(r.body.Messages) {
		switch {
		case message["role"] == "tool" && len(open) > 0 && open[0] == message["tool_call_id"]:
			open = open[1:]
		case message["role"] == "tool" || len(open) > 0:
			return "each tool call must be followed by its result"
		}
		for _, call := range list(message["tool_calls"]) {
			if open = append(open, call["id"]); !json.Valid([]byte(call["function"].(with)["arguments"].(string))) {
				return "the arguments of a call are not JSON"
			}
		}
	}
	if len(open) > 0 {
		return "a tool call has no result"
	}
	return refuseSchemas(r)
}

// wantBack refuses a reply with calls that has lost its reasoning.
func wantBack(hasReasoning func(message with) bool) func(*request) string {
	return func(r *request) string {
		if slices.ContainsFunc(list(r.body.Messages), func(m with) bool { return m["tool_calls"] != nil && !hasReasoning(m) }) {
			return "the reasoning must be passed back to the API"
		}
		return refuseCompletions(r)
	}
}

func refuseMistral(r *request) string {
	if r.fields["stream_options"] != nil {
		return "body.stream_options: Extra inputs are not permitted"
	}
	messages := list(r.body.Messages)
	for i, message := range messages {
		if message["role"] == "user" && messages[i-1]["role"] == "tool" {
			return "Unexpected role 'user' after role 'tool'"
		}
		for field := range message {
			if !slices.Contains([]string{"role", "content", "tool_calls", "tool_call_id"}, field) {
				return field + ": Extra inputs are not permitted"
			}
		}
	}
	return wantBack(func(message with) bool { return strings.Contains(textOf(list(message["content"])[0]), thought) })(r)
}

// completions streams each piece of the reasoning as think says, and gives a reply's first call its extra content.
func completions(think func(piece string) with, extra with) func(*request, reply) []with {
	return func(_ *request, r reply) (events []with) {
		add := func(delta with) { events = append(events, with{"choices": []with{{"delta": delta}}}) }
		for _, piece := range pieces(thought) {
			if think != nil {
				add(think(piece))
			}
		}
		for _, piece := range pieces(r.text) {
			add(with{"content": piece})
		}
		for i, call := range r.calls {
			start := with{"index": i, "id": fmt.Sprint("id-", i), "function": with{"name": call.Name}}
			if i == 0 {
				start["extra_content"] = extra
			}
			add(with{"tool_calls": []with{start}})
			for _, piece := range pieces(call.Arguments) {
				add(with{"tool_calls": []with{{"index": i, "function": with{"arguments": piece}}}})
			}
		}
		return append(events,
			with{"choices": []with{{"finish_reason": [...]string{"stop", "length", "content_filter", "model_length"}[r.ending]}}},
			with{"usage": with{"prompt_tokens": 900, "completion_tokens": 100}})
	}
}

func refuseResponses(r *request) string {
	items, open := list(r.body.Input), map[any]bool{}
	for i, item := range items {
		switch item["type"] {
		case "reasoning":
			if item["encrypted_content"] != thought || items[i+1]["id"] == nil {
				return "an item of type 'reasoning' was not stored, or was provided without its required following item"
			}
		case "function_call":
			if open[item["call_id"]] = true; item["id"] != nil && items[i-1]["id"] == nil {
				return "an item of type 'function_call' was provided without its required 'reasoning' item"
			}
		case "function_call_output":
			if !open[item["call_id"]] {
				return "no tool call found for a function call output"
			}
			delete(open, item["call_id"])
		}
	}
	switch {
	case len(open) > 0:
		return "no tool output found for a function call"
	case r.fields["store"] != false || slices.ContainsFunc(r.body.Tools, func(t tool) bool { return t.Strict != false }):
		return "this request would be stored, or its optional arguments be required"
	}
	return refuseSchemas(r)
}

func responsesEvents(_ *request, r reply) (events []with) {
	done := func(item with) { events = append(events, with{"type": "response.output_item.done", "item": item}) }
	done(with{"type": "reasoning", "id": "rs_1", "summary": []any{}, "encrypted_content": thought})
	for _, piece := range pieces(r.text) {
		events = append(events, with{"type": "response.output_text.delta", "delta": piece})
	}
	if r.text != "" {
		done(with{"type": "message", "id": "msg_1", "role": "assistant", "content": []with{{"type": "output_text", "text": r.text}}})
	}
	for i, call := range r.calls {
		done(with{"type": "function_call", "id": fmt.Sprint("fc_", i), "call_id": fmt.Sprint("id-", i), "name": call.Name, "arguments": call.Arguments})
	}
	response := with{"usage": with{"input_tokens": 900, "output_tokens": 100}}
	last := with{"type": "response.completed", "response": response}
	switch r.ending {
	case cut, refused:
		last["type"], response["incomplete_details"] = "response.incomplete", with{"reason": map[ending]string{cut: "max_output_tokens", refused: "content_filter"}[r.ending]}
	case overflowed:
		last["type"], response["error"] = "response.failed", with{"code": "context_length_exceeded", "message": "Too much."}
	}
	return append(events, with{"type": "response.in_progress"}, last)
}

// signature binds thinking to all that came before it, except the marks for the cache.
func signature(r *request, messages int) string {
	hash := sha256.New()
	fmt.Fprint(hash, r.body.System, r.fields["tools"])
	for _, message := range list(r.body.Messages)[:messages] {
		for _, block := range list(message["content"]) {
			block = maps.Clone(block)
			delete(block, "cache_control")
			fmt.Fprint(hash, block)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func refuseMessages(r *request) string {
	open := 0
	for i, message := range list(r.body.Messages) {
		blocks := list(message["content"])
		if len(blocks) == 0 || blocks[len(blocks)-1]["type"] == "thinking" {
			return "a message cannot be empty, or end in thinking"
		}
		for _, block := range blocks {
			open += map[any]int{"tool_use": 1, "tool_result": -1}[block["type"]]
			if block["type"] == "thinking" && (block["thinking"] != thought || block["signature"] != signature(r, i)) {
				return "Invalid signature in thinking block. The block is bound to a different conversation."
			}
			if block["type"] == "text" && strings.TrimSpace(block["text"].(string)) == "" {
				return "text content blocks must contain non-whitespace text"
			}
		}
		if message["role"] == "user" && open != 0 {
			return "each tool_use must have its tool_result in the next message"
		}
	}
	return refuseSchemas(r)
}

func messagesEvents(asked *request, r reply) []with {
	events := []with{{"type": "message_start", "message": with{"usage": with{"input_tokens": 400, "cache_read_input_tokens": 500}}}}
	add := func(index int, kind, field, text string) {
		for _, piece := range pieces(text) {
			events = append(events, with{"type": "content_block_delta", "index": index, "delta": with{"type": kind, field: piece}})
		}
	}
	start := func(index int, block with) {
		events = append(events, with{"type": "content_block_start", "index": index, "content_block": block})
	}
	start(0, with{"type": "thinking", "thinking": ""})
	add(0, "thinking_delta", "thinking", thought)
	add(0, "signature_delta", "signature", signature(asked, len(asked.body.Messages)))
	start(1, with{"type": "text", "text": ""})
	add(1, "text_delta", "text", r.text)
	for i, call := range r.calls {
		start(i+2, with{"type": "tool_use", "id": fmt.Sprint("id-", i), "name": call.Name, "input": with{}})
		add(i+2, "input_json_delta", "partial_json", call.Arguments)
		events = append(events, with{"type": "content_block_stop", "index": i + 2})
	}
	reason := [...]string{"end_turn", "max_tokens", "refusal", "model_context_window_exceeded"}[r.ending]
	return append(events, with{"type": "message_delta", "delta": with{"stop_reason": reason}, "usage": with{"output_tokens": 100}}, with{"type": "message_stop"})
}

func refuseOllama(r *request) string {
	options, _ := r.fields["options"].(with)
	if r.fields["truncate"] != false || r.fields["shift"] != false || options["num_ctx"] == nil {
		return "this request would lose its oldest messages to a window of 4096 tokens"
	}
	return ""
}

func ollamaEvents(asked *request, r reply) []with {
	events := []with{{"message": with{"thinking": thought}}}
	for _, piece := range pieces(r.text) {
		events = append(events, with{"message": with{"content": piece}})
	}
	for _, call := range r.calls {
		function := with{"name": call.Name, "arguments": with{}}
		if json.Valid([]byte(call.Arguments)) {
			function["arguments"] = json.RawMessage(call.Arguments)
		}
		events = append(events, with{"message": with{"tool_calls": []with{{"function": function}}}})
	}
	last := with{"done": true, "done_reason": "stop", "prompt_eval_count": 900, "eval_count": 100}
	if r.ending != whole {
		last["done_reason"] = "length"
	}
	if r.ending == cut {
		last["eval_count"] = asked.fields["options"].(with)["num_predict"]
	}
	return append(events, with{}, last)
}
