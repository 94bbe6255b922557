package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/provider"
	"github.com/taskbrief/taskbrief/internal/agent/xmlform"
)

type with = map[string]any

// endpoint is a model server on loopback that stands in for the [services]. A test plays the model, one request at a time.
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
	fields with
	body   struct {
		Model                string
		System, Instructions any
		Messages, Input      []any
		Tools                []tool
	}
	xml     bool
	replies chan reply
}

// tool has the fields of every API.
type tool struct {
	Name       string
	Strict     any
	Schema     with `json:"input_schema"`
	Parameters with
	Function   *tool
}

func (t tool) schema() with {
	switch {
	case t.Function != nil:
		return t.Function.Parameters
	case t.Schema != nil:
		return t.Schema
	}
	return t.Parameters
}

// ending is why a reply stops.
type ending int

const (
	whole ending = iota
	cut
	refused
	overflowed
)

type reply struct {
	text  string
	calls []chat.Call
	// status refuses the request with the text. broken ends the stream early.
	status int
	// retryAfter is a refusal's wait. Default: a millisecond.
	retryAfter time.Duration
	broken     bool
	ending     ending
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
	if r.URL.Path == "/api/version" {
		fmt.Fprint(w, `{"version": "0.24.0"}`)
		return
	}
	data, _ := io.ReadAll(r.Body)
	asked := &request{header: r.Header, size: len(data), xml: e.xml, replies: make(chan reply, 1)}
	if err := errors.Join(json.Unmarshal(data, &asked.body), json.Unmarshal(data, &asked.fields)); err != nil {
		e.Error(err)
	}
	route := asked.body.Model + " " + r.URL.Path
	service, known := services[route]
	if !known {
		http.NotFound(w, r)
		return
	}
	answer := reply{status: http.StatusBadRequest, text: service.refuse(asked)}
	if answer.text != "" {
		e.Log("refused:", answer.text)
	} else if answer.status = 0; route != "ollama /v1/chat/completions" { // that one has lost the task, so no test plays it
		answer = e.play(r.Context(), asked)
	}
	if answer.status != 0 {
		w.Header().Set("Retry-After-Ms", fmt.Sprint(max(answer.retryAfter.Milliseconds(), 1)))
		http.Error(w, string(must(json.Marshal(with{"error": with{"message": answer.text}}))), answer.status)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	events := service.events(asked, answer)
	if answer.broken {
		events = events[:len(events)-2]
	}
	for _, event := range events {
		if r.URL.Path == "/api/chat" {
			fmt.Fprintf(w, "%s\n", must(json.Marshal(event)))
			continue
		}
		if name, named := event["type"]; named {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(event)))
	}
}

// play hands a request to the test, and waits for the reply.
func (e *endpoint) play(ctx context.Context, asked *request) reply {
	select {
	case e.requests <- asked:
	case <-ctx.Done():
	}
	select {
	case answer := <-asked.replies:
		return answer
	case <-ctx.Done():
		return reply{status: http.StatusGone}
	}
}

func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), 7) {
		all = append(all, string(piece))
	}
	return all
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
func (r *request) all() string {
	return textOf([]any{r.body.System, r.body.Instructions, r.body.Messages, r.body.Input})
}

func (r *request) latest() (text string) {
	for _, message := range list(slices.Concat(r.body.Messages, r.body.Input)) {
		if text += textOf(message); message["role"] == "assistant" || message["type"] == "function_call" {
			text = ""
		}
	}
	return text
}

func (r *request) toolNames() string {
	var names []string
	for _, tool := range r.body.Tools {
		names = append(names, cmp.Or(tool.Function, &tool).Name)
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
	t.Setenv("OLLAMA_HOST", "0.0.0.0:7")
	environment := map[string]string{"OPENAI_API_KEY": "openai\r", "ANTHROPIC_API_KEY": "anthropic", "ANTHROPIC_BASE_URL": "https://gateway.example"}
	for given, want := range map[provider.Config]string{
		{Model: "gpt"}:      "openai https://api.openai.com/v1 openai",
		{Model: "claude-x"}: "anthropic https://gateway.example anthropic",
		{Model: "claude-x", BaseURL: "https://router.example/v1"}:         "openai https://router.example/v1 ",
		{Model: "m", BaseURL: "http://gpu:11434/v1"}:                      "ollama http://gpu:11434/v1 ",
		{Model: "m", Provider: "Ollama"}:                                  "ollama http://127.0.0.1:7 ",
		{Model: "m", BaseURL: "https://router.example/v1", APIKey: "own"}: "openai https://router.example/v1 own",
	} {
		c, err := given.Resolve(func(name string) string { return environment[name] })
		if got := c.Provider + " " + c.BaseURL + " " + c.APIKey; err != nil || got != want {
			t.Errorf("%+v gave %q, %v, want %q", given, got, err, want)
		}
	}
}
