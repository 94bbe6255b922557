package provider

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

type anthropicModel struct{ Config }

// block is a part of a reply. Claude wants them back as it wrote them, and in their order.
type block struct {
	kind string
	// text is the text, the thinking, or the data of redacted thinking.
	text, signature strings.Builder
	call            *partialCall
}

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

	blocks := map[int64]*block{}
	for !e.finished && stream.Next() {
		switch event := stream.Current(); event.Type {
		case "message_start":
			usage := event.Message.Usage
			e.tokens = usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens
		case "content_block_start":
			start, b := event.ContentBlock, &block{kind: event.ContentBlock.Type}
			b.text.WriteString(start.Data)
			if blocks[event.Index] = b; b.kind == "tool_use" {
				b.call = e.addCall(start.ID)
				b.call.name = start.Name
			}
		case "content_block_delta":
			if b := blocks[event.Index]; b != nil {
				b.add(event.Delta)
			}
			e.addText(event.Delta.Text, request)
		case "message_delta":
			e.tokens += event.Usage.OutputTokens
			if reason := event.Delta.StopReason; reason != "" {
				e.declined.WriteString(event.Delta.StopDetails.Explanation)
				e.stop(string(reason))
			}
		}
	}
	return e.end(stream.Err(), originalBlocks(blocks))
}

func (b *block) add(delta anthropic.MessageStreamEventUnionDelta) {
	b.text.WriteString(delta.Text + delta.Thinking)
	b.signature.WriteString(delta.Signature)
	if b.call != nil {
		b.call.arguments.WriteString(delta.PartialJSON)
	}
}

func originalBlocks(blocks map[int64]*block) (original chat.Original) {
	var ordered []*block
	for _, index := range slices.Sorted(maps.Keys(blocks)) {
		b := blocks[index]
		if ordered = append(ordered, b); b.kind != "text" {
			original.ReasoningBytes += max(b.text.Len(), b.signature.Len()) // a signature holds the whole of the thinking
		}
	}
	original.Form = ordered
	return original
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
	original, _ := message.Original.Form.([]*block)
	calls, signed := message.Calls, !message.Original.Displaced
	for _, b := range original {
		switch text := b.text.String(); {
		case b.kind == "thinking" && signed && b.signature.Len() > 0:
			blocks = append(blocks, anthropic.NewThinkingBlock(b.signature.String(), text))
		case b.kind == "redacted_thinking" && signed:
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(text))
		case b.kind == "text" && strings.TrimSpace(text) != "":
			blocks = append(blocks, anthropic.NewTextBlock(text))
		case b.kind == "tool_use" && len(calls) > 0:
			blocks, calls = append(blocks, anthropic.NewToolUseBlock(calls[0].ID, replayable(calls[0]), calls[0].Name)), calls[1:]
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
