package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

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
