package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

// errAdapted says that the endpoint wants requests in another form, which the model now uses.
var errAdapted = errors.New("the endpoint wants another form of request")

// openAIModel speaks Chat Completions, which every compatible server has, until it knows that this one needs more.
type openAIModel struct {
	Config
	// responses is set for OpenAI's models, which cannot call tools through Chat Completions while they reason.
	responses atomic.Bool
	// ollama is set for Ollama, whose compatible API drops the oldest messages without a word.
	ollama, askedIfOllama atomic.Bool
	// noStreamOptions is set for Mistral and others, which refuse the field.
	noStreamOptions atomic.Bool
}

func newOpenAIModel(config Config) *openAIModel {
	m := &openAIModel{Config: config}
	m.responses.Store(isOpenAI(config.BaseURL))
	// Ollama's own service gives each model its whole window.
	m.askedIfOllama.Store(hostOf(config.BaseURL) == "ollama.com")
	return m
}

func isOpenAI(baseURL string) bool { return strings.HasSuffix(hostOf(baseURL), ".openai.com") }

// Reply repeats a request at most twice, as each adaptation is made once and is kept.
func (m *openAIModel) Reply(ctx context.Context, request chat.Request) (chat.Reply, error) {
	for {
		switch {
		case m.responses.Load():
			return responsesModel{m.Config}.Reply(ctx, request)
		case m.ollama.Load():
			return ollamaModel{m.Config}.Reply(ctx, request)
		}
		if reply, err := m.complete(ctx, request); !errors.Is(err, errAdapted) {
			return reply, err
		}
	}
}

// adapt takes the advice in a refusal, and reports whether there was any.
func (m *openAIModel) adapt(e *exchange, sentStreamOptions bool) bool {
	switch {
	case e.status < http.StatusBadRequest || e.status >= http.StatusInternalServerError:
		return false
	case strings.Contains(e.refusal, "v1/responses"):
		m.responses.Store(true)
	case sentStreamOptions && strings.Contains(e.refusal, "stream_options"):
		m.noStreamOptions.Store(true)
	default:
		return false
	}
	return true
}

// isOllama also asks the server, since a gateway may pass on Ollama's fingerprint without offering its API.
func (m *openAIModel) isOllama(ctx context.Context, fingerprint string) bool {
	if fingerprint == "fp_ollama" && !m.askedIfOllama.Load() {
		if (ollamaModel{m.Config}).answers(ctx) {
			m.ollama.Store(true)
		}
		m.askedIfOllama.Store(ctx.Err() == nil)
	}
	return m.ollama.Load()
}

func openAIOptions(e *exchange) []option.RequestOption {
	options := []option.RequestOption{option.WithBaseURL(e.config.BaseURL), option.WithHTTPClient(e.client()), option.WithMaxRetries(sdkRetries)}
	if e.config.APIKey != "" {
		options = append(options, option.WithAPIKey(e.config.APIKey))
	}
	return options
}

// complete asks through the Chat Completions API.
func (m *openAIModel) complete(ctx context.Context, request chat.Request) (chat.Reply, error) {
	e := newExchange(ctx, m.Config)
	defer e.close()
	params := m.params(request)
	service := openai.NewChatCompletionService(openAIOptions(e)...)
	stream := service.NewStreaming(e.ctx, params)
	defer stream.Close()

	calls, thoughts := map[int64]*partialCall{}, newThoughts()
	for stream.Next() {
		chunk := stream.Current()
		if m.isOllama(e.ctx, chunk.SystemFingerprint) { //nolint:staticcheck // OpenAI has deprecated it, but Ollama sends it
			return chat.Reply{}, errAdapted
		}
		e.tokens = max(e.tokens, chunk.Usage.PromptTokens+chunk.Usage.CompletionTokens)
		if len(chunk.Choices) == 0 {
			continue
		}
		choice := chunk.Choices[0]
		for _, delta := range choice.Delta.ToolCalls {
			call := calls[delta.Index]
			if call == nil || startsAnother(call, delta) {
				call = e.addCall(delta.ID)
				calls[delta.Index] = call
			}
			call.name = cmp.Or(call.name, delta.Function.Name)
			call.arguments.WriteString(delta.Function.Arguments)
			thoughts.readCall(len(e.calls)-1, delta.RawJSON())
		}
		e.declined.WriteString(choice.Delta.Refusal)
		if choice.FinishReason != "" {
			e.stop(choice.FinishReason)
		}
		if e.addText(thoughts.read(choice.Delta.RawJSON()), request) {
			break
		}
	}
	if m.adapt(e, params.StreamOptions.IncludeUsage.Valid()) {
		return chat.Reply{}, errAdapted
	}
	return e.end(stream.Err(), chat.Original{Form: thoughts, ReasoningBytes: thoughts.size()})
}

// startsAnother tells calls apart where a server gives them all index 0, and perhaps no id.
func startsAnother(call *partialCall, delta openai.ChatCompletionChunkChoiceDeltaToolCall) bool {
	if delta.ID != "" {
		return delta.ID != call.id
	}
	return call.id == "" && delta.Function.Name != "" && json.Valid([]byte(call.arguments.String()))
}

func (m *openAIModel) params(request chat.Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{
		Model: m.Model, Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(request.System)},
	}
	if !m.noStreamOptions.Load() {
		params.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	// OpenAI's newer models refuse max_tokens, and many compatible servers know nothing else.
	if limit := openai.Int(int64(m.MaxReplyTokens)); strings.HasSuffix(hostOf(m.BaseURL), ".azure.com") {
		params.MaxCompletionTokens = limit
	} else {
		params.MaxTokens = limit
	}
	for _, tool := range request.Tools {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description), Parameters: tool.Schema,
		}))
	}
	for _, message := range request.Messages {
		switch {
		case message.FromModel:
			params.Messages = append(params.Messages, completionsAssistant(message))
		case len(message.Results) == 0:
			params.Messages = append(params.Messages, openai.UserMessage(message.Text))
		}
		for _, result := range resultsWithText(message) {
			params.Messages = append(params.Messages, openai.ToolMessage(result.Text, result.Call.ID))
		}
	}
	return params
}

func completionsAssistant(message chat.Message) openai.ChatCompletionMessageParamUnion {
	assistant := openai.AssistantMessage(message.Text)
	for _, call := range message.Calls {
		assistant.OfAssistant.ToolCalls = append(assistant.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: string(replayable(call))},
			},
		})
	}
	if thoughts, kept := message.Original.Form.(*thoughts); kept {
		thoughts.addTo(assistant.OfAssistant, message.Text)
	}
	return assistant
}
