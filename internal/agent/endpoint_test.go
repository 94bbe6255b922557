package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/provider"
	"github.com/taskbrief/taskbrief/internal/agent/xmlform"
)

type with = map[string]any

// endpoint is a model server on loopback that speaks both APIs. A test plays the model, one request at a time.
type endpoint struct {
	scene
	url      string
	xml      bool
	requests chan *request
}

// request is what the agent sent.
type request struct {
	header http.Header
	size   int
	body   struct {
		System   any
		Messages []any
		Tools    []struct {
			Name     string
			Function struct{ Name string }
			Schema   with `json:"input_schema"`
		}
	}
	xml     bool
	replies chan reply
}

type reply struct {
	text  string
	calls []chat.Call
	// status refuses the request with the text. broken ends the stream early, and cut at the token limit.
	status      int
	broken, cut bool
}

// startModel starts an endpoint, and an agent that uses it.
func (s scene) startModel(args ...string) *endpoint {
	e := &endpoint{scene: s, xml: slices.Contains(args, "xml"), requests: make(chan *request)}
	server := httptest.NewServer(e)
	s.Cleanup(server.Close)
	e.url = server.URL + "/v1"
	s.start(append([]string{"--model", "scripted", "--base-url", e.url}, args...)...)
	return e
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	asked := &request{header: r.Header, size: len(data), xml: e.xml, replies: make(chan reply, 1)}
	if err := json.Unmarshal(data, &asked.body); err != nil {
		e.Error(err)
	}
	var answer reply
	select {
	case e.requests <- asked:
	case <-r.Context().Done():
	}
	select {
	case answer = <-asked.replies:
	case <-r.Context().Done():
		return
	}
	if answer.status != 0 {
		w.Header().Set("Retry-After-Ms", "1")
		http.Error(w, string(must(json.Marshal(with{"error": with{"message": answer.text}}))), answer.status)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	events := map[string]func(reply) []with{"/v1/chat/completions": openAIEvents, "/v1/messages": anthropicEvents}[r.URL.Path](answer)
	if answer.broken {
		events = events[:len(events)-2]
	}
	for _, event := range events {
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(event)))
	}
}

func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), 7) {
		all = append(all, string(piece))
	}
	return all
}

func openAIEvents(r reply) (events []with) {
	add := func(delta with) { events = append(events, with{"choices": []with{{"delta": delta}}}) }
	for _, piece := range pieces(r.text) {
		add(with{"content": piece})
	}
	for i, call := range r.calls {
		add(with{"tool_calls": []with{{"index": i, "id": fmt.Sprint("id-", i), "function": with{"name": call.Name}}}})
		for _, piece := range pieces(call.Arguments) {
			add(with{"tool_calls": []with{{"index": i, "function": with{"arguments": piece}}}})
		}
	}
	return append(events,
		with{"choices": []with{{"finish_reason": map[bool]string{false: "stop", true: "length"}[r.cut]}}},
		with{"usage": with{"prompt_tokens": 900, "completion_tokens": 100}})
}

func anthropicEvents(r reply) []with {
	events := []with{{"type": "message_start", "message": with{"usage": with{"input_tokens": 400, "cache_read_input_tokens": 500}}}}
	add := func(index int, block with, kind, field, text string) {
		events = append(events, with{"type": "content_block_start", "index": index, "content_block": block})
		for _, piece := range pieces(text) {
			events = append(events, with{"type": "content_block_delta", "index": index, "delta": with{"type": kind, field: piece}})
		}
		events = append(events, with{"type": "content_block_stop", "index": index})
	}
	add(0, with{"type": "text", "text": ""}, "text_delta", "text", r.text)
	for i, call := range r.calls {
		add(i+1, with{"type": "tool_use", "id": fmt.Sprint("id-", i), "name": call.Name, "input": with{}}, "input_json_delta", "partial_json", call.Arguments)
	}
	return append(events,
		with{"type": "message_delta", "delta": with{"stop_reason": map[bool]string{false: "end_turn", true: "max_tokens"}[r.cut]}, "usage": with{"output_tokens": 100}},
		with{"type": "message_stop"})
}

// next waits for the agent's next request.
func (e *endpoint) next() *request {
	e.Helper()
	select {
	case asked := <-e.requests:
		return asked
	case <-e.ctx.Done():
		e.Fatal("the agent did not ask the model")
		return nil
	}
}

// step answers a request with a call, and returns the request that follows.
func (e *endpoint) step(asked *request, text, tool string, arguments with) *request {
	e.Helper()
	asked.call(text, tool, arguments)
	return e.next()
}

func (r *request) call(text, tool string, arguments with) {
	call := chat.Call{Name: tool, Arguments: string(must(json.Marshal(arguments)))}
	if r.xml {
		r.replies <- reply{text: text + "\n" + xmlform.Write(call) + "\nResult: invented"}
	} else {
		r.replies <- reply{text: text, calls: []chat.Call{call}}
	}
}

func (r *request) complete(result string) { r.call("", "attempt_completion", with{"result": result}) }

// all returns the text of the whole request, and latest what follows the model's last reply.
func (r *request) all() string { return textOf(r.body.System) + textOf(r.body.Messages) }

func (r *request) latest() (text string) {
	for _, message := range r.body.Messages {
		if text += textOf(message); message.(with)["role"] == "assistant" {
			text = ""
		}
	}
	return text
}

func (r *request) toolNames() string {
	var names []string
	for _, tool := range r.body.Tools {
		names = append(names, tool.Name+tool.Function.Name)
	}
	return strings.Join(names, " ")
}

func textOf(value any) (text string) {
	switch value := value.(type) {
	case string:
		return value + "\n"
	case []any:
		for _, item := range value {
			text += textOf(item)
		}
	case with:
		for _, item := range value {
			text += textOf(item)
		}
	}
	return text
}

func TestAProvidersKeyGoesOnlyToItsOwnHost(t *testing.T) {
	environment := map[string]string{"OPENAI_API_KEY": "openai\r", "ANTHROPIC_API_KEY": "anthropic", "ANTHROPIC_BASE_URL": "https://gateway.example"}
	for given, want := range map[provider.Config]string{
		{Model: "gpt"}:      "openai https://api.openai.com/v1 openai",
		{Model: "claude-x"}: "anthropic https://gateway.example anthropic",
		{Model: "claude-x", BaseURL: "https://router.example/v1"}:         "openai https://router.example/v1 ",
		{Model: "m", BaseURL: "https://router.example/v1", APIKey: "own"}: "openai https://router.example/v1 own",
	} {
		c, err := given.Resolve(func(name string) string { return environment[name] })
		if got := c.Provider + " " + c.BaseURL + " " + c.APIKey; err != nil || got != want {
			t.Errorf("%+v gave %q, %v, want %q", given, got, err, want)
		}
	}
}
