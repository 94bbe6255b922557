package remote

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

var gemini = provider{
	model: "gemini-embedding-001", url: "https://generativelanguage.googleapis.com", urlVariable: "GOOGLE_GEMINI_BASE_URL",
	keyVariables: []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"},
	maxTexts:     100, maxTokens: 20_000, maxTextBytes: 8000, parallel: 2, knowsPurpose: true,
	prepare: func(_ context.Context, c *Client) error {
		c.config.Model = strings.TrimPrefix(c.config.Model, "models/")
		c.config.URL = strings.TrimSuffix(strings.TrimRight(c.config.URL, "/"), "/v1beta")
		c.authorize = func(request *http.Request, _ []byte) error {
			request.Header.Set("X-Goog-Api-Key", c.config.Key)
			return nil
		}
		return nil
	},
	request: geminiRequest,
	parse:   parseGemini,
}

func geminiRequest(c *Client, purpose embed.Purpose, texts []string) (string, any) {
	taskTypes := [...]string{embed.Document: "RETRIEVAL_DOCUMENT", embed.Query: "RETRIEVAL_QUERY"}
	requests := make([]object, len(texts))
	for i, text := range texts {
		requests[i] = c.withDimensions("outputDimensionality", object{
			"model": "models/" + c.config.Model, "taskType": taskTypes[purpose], "content": object{"parts": []object{{"text": text}}},
		})
	}
	return "v1beta/models/" + url.PathEscape(c.config.Model) + ":batchEmbedContents", object{"requests": requests}
}

func parseGemini(data []byte) (vectors [][]float32, err error) {
	var reply struct{ Embeddings []struct{ Values []float32 } }
	err = json.Unmarshal(data, &reply)
	for _, embedding := range reply.Embeddings {
		vectors = append(vectors, embedding.Values)
	}
	return vectors, err
}
