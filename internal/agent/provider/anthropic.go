package provider

import (
	"context"
	"maps"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

type anthropicModel struct{ Config }

func (m anthropicModel) Reply(ctx context.Context, request chat.Request) (chat.Reply, error) {
	e := newExchange(ctx, m.Config)
	root := strings.TrimSuffix(strings.TrimRight(m.BaseURL, "/"), "/v1") // the SDK adds it
	options := []option.RequestOption{option.WithBaseURL(root), option.WithHTTPClient(e.client()), option.WithMaxRetries(sdkRetries)}
	if m.APIKey != "" {
		options = append(options, option.WithAPIKey(m.APIKey))
	}
	service := anthropic.NewMessageService(options...)
	stream := service.NewStreaming(e.ctx, m.params(request))
	defer stream.Close()

	calls := map[int64]*partialCall{}
	for !e.finished && stream.Next() {
		switch event := stream.Current(); event.Type {
		case "message_start":
			usage := event.Message.Usage
			e.tokens = usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens
		case "content_block_start":
			if event.ContentBlock.Type == "tool_use" {
				calls[event.Index] = e.addCall(event.ContentBlock.ID)
				calls[event.Index].name = event.ContentBlock.Name
			}
		case "content_block_delta":
			if call := calls[event.Index]; call != nil {
				call.arguments.WriteString(event.Delta.PartialJSON)
			}
			e.addText(event.Delta.Text, request)
		case "message_delta":
			e.tokens += event.Usage.OutputTokens
			e.finished, e.cut = event.Delta.StopReason != "", event.Delta.StopReason == anthropic.StopReasonMaxTokens
		}
	}
	return e.end(stream.Err())
}

func (m anthropicModel) params(request chat.Request) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{
		Model: m.Model, MaxTokens: int64(m.MaxReplyTokens),
		System: []anthropic.TextBlockParam{{Text: request.System, CacheControl: anthropic.NewCacheControlEphemeralParam()}},
	}
	for _, tool := range request.Tools {
		rest := maps.Clone(tool.Schema)
		delete(rest, "type")
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description), InputSchema: anthropic.ToolInputSchemaParam{Type: "object", ExtraFields: rest},
		}})
	}
	for i, message := range request.Messages {
		blocks := anthropicBlocks(message)
		// The last message carries details that the next request drops, so the cached prefix ends before it.
		if i == len(request.Messages)-2 && len(blocks) > 0 {
			*blocks[len(blocks)-1].GetCacheControl() = anthropic.NewCacheControlEphemeralParam()
		}
		if message.FromModel {
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(blocks...))
		} else {
			params.Messages = append(params.Messages, anthropic.NewUserMessage(blocks...))
		}
	}
	return params
}

func anthropicBlocks(message chat.Message) (blocks []anthropic.ContentBlockParamUnion) {
	for _, result := range message.Results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.Call.ID, result.Text, result.Failed))
	}
	if strings.TrimSpace(message.Text) != "" {
		blocks = append(blocks, anthropic.NewTextBlock(message.Text))
	}
	for _, call := range message.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(call.ID, replayable(call), call.Name))
	}
	return blocks
}
