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
	defer e.close()
	options := []option.RequestOption{option.WithBaseURL(rootOf(m.BaseURL)), option.WithHTTPClient(e.client()), option.WithMaxRetries(sdkRetries)}
	if m.APIKey != "" {
		options = append(options, option.WithAPIKey(m.APIKey))
	}
	service := anthropic.NewMessageService(options...)
	stream := service.NewStreaming(e.ctx, m.params(request))
	defer stream.Close()

	var message anthropic.Message
	for !e.finished && stream.Next() {
		event := stream.Current()
		if event.Type == "content_block_stop" {
			continue // the SDK would replace malformed arguments with {}, and the call would run without them
		}
		if err := message.Accumulate(event); err != nil {
			return chat.Reply{}, e.explain(err)
		}
		e.addText(event.Delta.Text, request)
		if message.StopReason != "" {
			e.declined.WriteString(message.StopDetails.Explanation)
			e.stop(string(message.StopReason))
		}
	}
	usage := message.Usage
	e.tokens = usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens + usage.OutputTokens
	original := chat.Original{Form: message.Content} // Claude wants its blocks back as it wrote them, and in their order
	for _, block := range message.Content {
		if block.Type == "tool_use" {
			e.addWholeCall(block.ID, block.Name, string(block.Input))
		}
		original.ReasoningBytes += max(len(block.Thinking), len(block.Data), len(block.Signature)) // a signature holds all the thinking
	}
	return e.end(stream.Err(), original)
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
		if message.FromModel {
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(assistantBlocks(message)...))
			continue
		}
		blocks := userBlocks(message)
		if i == len(request.Messages)-1 { // the next request starts with all of this one
			*blocks[len(blocks)-1].GetCacheControl() = anthropic.NewCacheControlEphemeralParam()
		}
		params.Messages = append(params.Messages, anthropic.NewUserMessage(blocks...))
	}
	return params
}

func userBlocks(message chat.Message) (blocks []anthropic.ContentBlockParamUnion) {
	for _, result := range resultsWithText(message) {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.Call.ID, result.Text, result.Failed))
	}
	if len(blocks) == 0 {
		blocks = append(blocks, anthropic.NewTextBlock(message.Text))
	}
	return blocks
}

// assistantBlocks leaves out the thinking that the API would refuse: what was cut before its signature, and what was
// signed for messages that have changed since.
func assistantBlocks(message chat.Message) (blocks []anthropic.ContentBlockParamUnion) {
	original, _ := message.Original.Form.([]anthropic.ContentBlockUnion)
	signed := !message.Original.Displaced
	calls := message.Calls
	for _, block := range original {
		switch {
		case block.Type == "thinking" && signed && block.Signature != "":
			blocks = append(blocks, anthropic.NewThinkingBlock(block.Signature, block.Thinking))
		case block.Type == "redacted_thinking" && signed:
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(block.Data))
		case block.Type == "text" && strings.TrimSpace(block.Text) != "":
			blocks = append(blocks, anthropic.NewTextBlock(block.Text))
		case block.Type == "tool_use" && len(calls) > 0:
			blocks = append(blocks, anthropic.NewToolUseBlock(calls[0].ID, replayable(calls[0]), calls[0].Name))
			calls = calls[1:]
		}
	}
	// A message can neither be empty nor end in thinking.
	for len(blocks) > 0 && blocks[len(blocks)-1].OfText == nil && blocks[len(blocks)-1].OfToolUse == nil {
		blocks = blocks[:len(blocks)-1]
	}
	if len(blocks) == 0 {
		blocks = append(blocks, anthropic.NewTextBlock(message.Text))
	}
	return blocks
}
