package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cenkalti/backoff/v4"
	ollama "github.com/ollama/ollama/api"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/ollamakey"
)

var errEnough = errors.New("the caller has read enough")

// ollamaModel speaks Ollama's own API, the only one in which a request can set the window and forbid dropping messages.
type ollamaModel struct{ Config }

// Reply retries as the other SDKs do by themselves.
func (m ollamaModel) Reply(ctx context.Context, request chat.Request) (chat.Reply, error) {
	return backoff.RetryWithData(func() (chat.Reply, error) {
		e := newExchange(ctx, m.Config)
		defer e.close()
		reply, err := m.ask(e, request)
		passing := e.status == 0 || e.status == http.StatusTooManyRequests || e.status >= http.StatusInternalServerError
		if !passing || !e.isWorthRepeating() || errors.Is(err, chat.ErrTooLong) || e.ctx.Err() != nil {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewExponentialBackOff(), sdkRetries), ctx))
}

func (m ollamaModel) ask(e *exchange, request chat.Request) (chat.Reply, error) {
	var thinking strings.Builder
	err := m.client(e).Chat(e.ctx, m.params(request), func(piece ollama.ChatResponse) error {
		thinking.WriteString(piece.Message.Thinking)
		for _, call := range piece.Message.ToolCalls {
			e.addWholeCall(call.ID, call.Function.Name, call.Function.Arguments.String())
		}
		if piece.Done {
			e.tokens = int64(piece.PromptEvalCount + piece.EvalCount)
			if piece.DoneReason == "length" && piece.EvalCount < m.MaxReplyTokens {
				piece.DoneReason = "model_length" // the window ended before the reply's own limit
			}
			e.stop(piece.DoneReason)
		}
		if e.addText(piece.Message.Content, request) {
			return errEnough
		}
		return nil
	})
	return e.end(err, chat.Original{Form: thinking.String(), ReasoningBytes: thinking.Len()})
}

// answers reports whether the endpoint has Ollama's API.
func (m ollamaModel) answers(ctx context.Context) bool {
	e := newExchange(ctx, m.Config)
	defer e.close()
	version, err := m.client(e).Version(e.ctx)
	return err == nil && version != ""
}

func (m ollamaModel) client(e *exchange) *ollama.Client {
	root, _ := url.Parse(rootOf(m.BaseURL)) // Resolve has checked it
	return ollamakey.NewClient(root, e.client(), m.APIKey)
}

func (m ollamaModel) params(request chat.Request) *ollama.ChatRequest {
	params := &ollama.ChatRequest{
		Model: m.Model, Messages: []ollama.Message{{Role: "system", Content: request.System}}, Truncate: new(false), Shift: new(false),
		Options: object{"num_ctx": cmp.Or(m.WindowTokens, ollamaWindowTokens), "num_predict": m.MaxReplyTokens},
	}
	for _, tool := range request.Tools {
		params.Tools = append(params.Tools, ollamaTool(tool))
	}
	for _, message := range request.Messages {
		switch {
		case message.FromModel:
			params.Messages = append(params.Messages, ollamaAssistant(message))
		case len(message.Results) == 0:
			params.Messages = append(params.Messages, ollama.Message{Role: "user", Content: message.Text})
		}
		for _, result := range resultsWithText(message) {
			params.Messages = append(params.Messages, ollama.Message{Role: "tool", Content: result.Text, ToolName: result.Call.Name, ToolCallID: result.Call.ID})
		}
	}
	return params
}

func ollamaAssistant(message chat.Message) ollama.Message {
	assistant := ollama.Message{Role: "assistant", Content: message.Text}
	assistant.Thinking, _ = message.Original.Form.(string)
	for i, call := range message.Calls {
		function := ollama.ToolCallFunction{Index: i, Name: call.Name}
		_ = json.Unmarshal(replayable(call), &function.Arguments) // it is an object
		assistant.ToolCalls = append(assistant.ToolCalls, ollama.ToolCall{ID: call.ID, Function: function})
	}
	return assistant
}

// ollamaTool keeps what Ollama's types can hold of a schema. The server would refuse the rest.
func ollamaTool(tool chat.Tool) ollama.Tool {
	parameters := ollama.ToolFunctionParameters{Type: "object", Defs: tool.Schema["$defs"], Properties: ollama.NewToolPropertiesMap()}
	convert(tool.Schema["required"], &parameters.Required)
	properties, _ := tool.Schema["properties"].(object)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		var property ollama.ToolProperty
		convert(properties[name], &property)
		parameters.Properties.Set(name, property)
	}
	return ollama.Tool{Type: "function", Function: ollama.ToolFunction{Name: tool.Name, Description: tool.Description, Parameters: parameters}}
}

// convert fills in as much as fits.
func convert(from, to any) {
	encoded, _ := json.Marshal(from) // it came from JSON
	_ = json.Unmarshal(encoded, to)
}
