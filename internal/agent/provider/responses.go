package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

// neverReasons matches the models that may refuse a request for their reasoning.
var neverReasons = regexp.MustCompile(`^(ft:)?(chat)?gpt-[34]|-chat`)

// responsesModel speaks OpenAI's Responses API. It has OpenAI store nothing, so reasoning comes and goes encrypted.
type responsesModel struct{ Config }

func (m responsesModel) Reply(ctx context.Context, request chat.Request) (chat.Reply, error) {
	e := newExchange(ctx, m.Config)
	defer e.close()
	service := responses.NewResponseService(openAIOptions(e)...)
	stream := service.NewStreaming(e.ctx, m.params(request))
	defer stream.Close()

	var items []responses.ResponseOutputItemUnion
	for !e.finished && stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta":
			e.addText(event.Delta, request)
		case "response.refusal.delta":
			e.declined.WriteString(event.Delta)
		case "response.output_item.done":
			if items = append(items, event.Item); event.Item.Type == "function_call" {
				e.addWholeCall(event.Item.CallID, event.Item.Name, event.Item.Arguments.OfString)
			}
		case "response.completed", "response.incomplete":
			e.tokens = event.Response.Usage.InputTokens + event.Response.Usage.OutputTokens
			e.stop(event.Response.IncompleteDetails.Reason)
		case "response.failed", "error":
			failure := event.Response.Error
			return chat.Reply{}, e.explain(fmt.Errorf("%s: %s", cmp.Or(event.Code, string(failure.Code)), cmp.Or(event.Message, failure.Message)))
		}
	}
	if e.cut {
		items = nil // its last item may be half written
	}
	return e.end(stream.Err(), originalItems(items))
}

// originalItems keeps a reply's items, unless the API would refuse them: it takes no reasoning that leads to nothing,
// and cannot look up any that came without its content.
func originalItems(items []responses.ResponseOutputItemUnion) (original chat.Original) {
	var kept []json.RawMessage
	for i, item := range items {
		if item.Type == "reasoning" && (i == len(items)-1 || item.EncryptedContent == "" && len(item.Content) == 0) {
			return chat.Original{}
		}
		kept = append(kept, json.RawMessage(item.RawJSON()))
		original.ReasoningBytes += len(item.EncryptedContent)
	}
	original.Form = kept
	return original
}

func (m responsesModel) params(request chat.Request) responses.ResponseNewParams {
	params := responses.ResponseNewParams{
		Model: m.Model, Instructions: openai.String(request.System), MaxOutputTokens: openai.Int(int64(m.MaxReplyTokens)), Store: openai.Bool(false),
	}
	if !neverReasons.MatchString(m.Model) {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	for _, tool := range request.Tools {
		// Strict mode, which this API prefers, would make every argument a required one.
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name: tool.Name, Description: openai.String(tool.Description), Parameters: tool.Schema, Strict: openai.Bool(false),
		}})
	}
	for _, message := range request.Messages {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, inputItems(message)...)
	}
	return params
}

func inputItems(message chat.Message) (items []responses.ResponseInputItemUnionParam) {
	if kept, _ := message.Original.Form.([]json.RawMessage); len(kept) > 0 {
		for _, item := range kept {
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		return items
	}
	if message.Text != "" && len(message.Results) == 0 {
		role := responses.EasyInputMessageRoleUser
		if message.FromModel {
			role = responses.EasyInputMessageRoleAssistant
		}
		items = append(items, responses.ResponseInputItemParamOfMessage(message.Text, role))
	}
	for _, call := range message.Calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(string(replayable(call)), call.ID, call.Name))
	}
	for _, result := range resultsWithText(message) {
		output := responses.ResponseInputItemParamOfFunctionCallOutput(result.Text)
		output.OfFunctionCallOutput.CallID = openai.String(result.Call.ID)
		items = append(items, output)
	}
	return items
}
