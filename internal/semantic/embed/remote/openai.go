package remote

import (
	"encoding/json"
	"fmt"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// OpenAI allows 2,048 texts a request, and 8,192 tokens a text. A smaller batch loses less to a failure.
var openAI = provider{
	model: "text-embedding-3-small", url: "https://api.openai.com/v1", urlVariable: "OPENAI_BASE_URL", keyVariables: []string{"OPENAI_API_KEY"},
	maxTexts: 128, maxTokens: 300_000, maxTextBytes: 8000, parallel: 4,
	request: openAIRequest("dimensions"), parse: parseOpenAI,
}

// compatible has no key variable, so that OpenAI's key never goes to another server by accident.
var compatible = provider{
	maxTexts: 16, maxTokens: 8000, maxTextBytes: 8000, parallel: 2,
	request: openAIRequest("dimensions"), parse: parseOpenAI,
}

var mistral = provider{
	model: "mistral-embed", url: "https://api.mistral.ai/v1", keyVariables: []string{"MISTRAL_API_KEY"},
	maxTexts: 64, maxTokens: 16_384, maxTextBytes: 8000, parallel: 2,
	request: openAIRequest("output_dimension"), parse: parseOpenAI,
}

func openAIRequest(dimensionsField string) func(*Client, embed.Purpose, []string) (string, any) {
	return func(c *Client, _ embed.Purpose, texts []string) (string, any) {
		return "embeddings", c.withDimensions(dimensionsField, object{"model": c.config.Model, "input": texts, "encoding_format": "float"})
	}
}

// parseOpenAI goes by each vector's index, as the list may be in any order.
func parseOpenAI(data []byte) ([][]float32, error) {
	var reply struct {
		Data []struct {
			Index     *int
			Embedding []float32
		}
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(reply.Data))
	for i, item := range reply.Data {
		if item.Index != nil {
			i = *item.Index
		}
		if i < 0 || i >= len(vectors) {
			return nil, fmt.Errorf("it has the index %d in a list of %d", i, len(vectors))
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

type object = map[string]any

// withDimensions leaves the field out unless it was asked for: most models refuse it.
func (c *Client) withDimensions(field string, body object) object {
	if c.config.Dimensions > 0 {
		body[field] = c.config.Dimensions
	}
	return body
}
