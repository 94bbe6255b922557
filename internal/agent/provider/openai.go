package provider

import (
	"cmp"
	"context"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

type openAIModel struct{ Config }

func (m openAIModel) Reply(ctx context.Context, request chat.Request) (chat.Reply, error) {
	e := newExchange(ctx, m.Config)
	options := []option.RequestOption{option.WithBaseURL(m.BaseURL), option.WithHTTPClient(e.client()), option.WithMaxRetries(sdkRetries)}
	if m.APIKey != "" {
		options = append(options, option.WithAPIKey(m.APIKey))
	}
	service := openai.NewChatCompletionService(options...)
	stream := service.NewStreaming(e.ctx, m.params(request))
	defer stream.Close()

	calls := map[int64]*partialCall{}
	for stream.Next() {
		chunk := stream.Current()
		e.tokens = max(e.tokens, chunk.Usage.PromptTokens+chunk.Usage.CompletionTokens)
		if len(chunk.Choices) == 0 {
			continue
		}
		choice := chunk.Choices[0]
		for _, delta := range choice.Delta.ToolCalls {
			call := calls[delta.Index]
			if call == nil || delta.ID != "" && delta.ID != call.id { // some servers give every call index 0
				call = e.addCall(delta.ID)
				calls[delta.Index] = call
			}
			call.name = cmp.Or(call.name, delta.Function.Name)
			call.arguments.WriteString(delta.Function.Arguments)
		}
		if choice.FinishReason != "" {
			e.finished, e.cut = true, choice.FinishReason == "length"
		}
		if e.addText(choice.Delta.Content+choice.Delta.Refusal, request) {
			break
		}
	}
	return e.end(stream.Err())
}

func (m openAIModel) params(request chat.Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{
		Model:         m.Model,
		Messages:      []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(request.System)},
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	// OpenAI's newer models refuse max_tokens, and many compatible servers know nothing else.
	limit := openai.Int(int64(m.MaxReplyTokens))
	if host := hostOf(m.BaseURL); strings.HasSuffix(host, ".openai.com") || strings.HasSuffix(host, ".azure.com") {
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
		if message.FromModel {
			params.Messages = append(params.Messages, openAIAssistant(message))
			continue
		}
		for _, result := range message.Results {
			params.Messages = append(params.Messages, openai.ToolMessage(result.Text, result.Call.ID))
		}
		if message.Text != "" {
			params.Messages = append(params.Messages, openai.UserMessage(message.Text))
		}
	}
	return params
}

func openAIAssistant(message chat.Message) openai.ChatCompletionMessageParamUnion {
	assistant := openai.AssistantMessage(message.Text)
	for _, call := range message.Calls {
		assistant.OfAssistant.ToolCalls = append(assistant.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: string(replayable(call))},
			},
		})
	}
	return assistant
}
