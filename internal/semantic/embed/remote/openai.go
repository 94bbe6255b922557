package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// OpenAI allows 2,048 texts a request, and 8,192 tokens a text. A smaller batch loses less to a failure.
var openAI = provider{
	model: "text-embedding-3-small", url: "https://api.openai.com/v1", urlVariable: "OPENAI_BASE_URL", keyVariables: []string{"OPENAI_API_KEY"},
	maxTexts: 128, maxTokens: 300_000, maxTextBytes: 8000, parallel: 4,
	connect: connectOpenAI("dimensions"),
}

// compatible has no key variable, so that OpenAI's key never goes to another server by accident.
var compatible = provider{
	maxTexts: 16, maxTokens: 8000, maxTextBytes: 8000, parallel: 2,
	connect: connectOpenAI("dimensions"),
}

var mistral = provider{
	model: "mistral-embed", url: "https://api.mistral.ai/v1", keyVariables: []string{"MISTRAL_API_KEY"},
	maxTexts: 64, maxTokens: 16_384, maxTextBytes: 8000, parallel: 2,
	connect: connectOpenAI("output_dimension"),
}

// connectOpenAI does without OpenAI's SDK, which is very large for one request that other servers share.
func connectOpenAI(dimensionsField string) func(context.Context, *Client) (sender, error) {
	return func(_ context.Context, c *Client) (sender, error) {
		address := c.base
		if !strings.HasSuffix(address.Path, "/embeddings") { // people give the base, or the whole address
			address = address.JoinPath("embeddings")
		}
		return func(ctx context.Context, _ embed.Purpose, texts []string) ([][]float32, error) {
			body := c.withDimensions(dimensionsField, object{"model": c.config.Model, "input": texts, "encoding_format": "float"})
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
			if err != nil {
				return nil, err
			}
			request.Header.Set("Content-Type", "application/json")
			response, err := c.httpClient().Do(request)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			return parseOpenAI(response.Body)
		}, nil
	}
}

// parseOpenAI goes by each vector's index, as the list may be in any order.
func parseOpenAI(body io.Reader) ([][]float32, error) {
	var reply struct {
		Data []struct {
			Index     *int
			Embedding []float32
		}
	}
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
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

// withDimensions encodes a body. It leaves the field out unless it was asked for: most models refuse it.
func (c *Client) withDimensions(field string, body object) []byte {
	if c.config.Dimensions > 0 {
		body[field] = c.config.Dimensions
	}
	encoded, _ := json.Marshal(body) // it holds only texts and numbers
	return encoded
}
