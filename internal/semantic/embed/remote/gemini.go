package remote

import (
	"context"
	"strings"

	"google.golang.org/genai"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

var gemini = provider{
	model: "gemini-embedding-001", url: "https://generativelanguage.googleapis.com", urlVariable: "GOOGLE_GEMINI_BASE_URL",
	keyVariables: []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"}, keyHeader: "X-Goog-Api-Key",
	maxTexts: 100, maxTokens: 20_000, maxTextBytes: 8000, parallel: 2, knowsPurpose: true,
	prepare: func(c *Client) {
		c.config.Model = strings.TrimPrefix(c.config.Model, "models/")
		c.config.URL = strings.TrimSuffix(strings.TrimRight(c.config.URL, "/"), "/v1beta")
	},
	connect: connectGemini,
}

func connectGemini(ctx context.Context, c *Client) (sender, error) {
	client, err := genai.NewClient(ctx, &genai.ClientConfig{
		// The SDK insists on a key, which a gateway may not need. The transport sends the real one.
		Backend: genai.BackendGeminiAPI, APIKey: "none", HTTPClient: c.httpClient(),
		HTTPOptions: genai.HTTPOptions{BaseURL: c.config.URL, APIVersion: "v1beta"},
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, purpose embed.Purpose, texts []string) (vectors [][]float32, _ error) {
		var contents []*genai.Content
		for _, text := range texts {
			contents = append(contents, &genai.Content{Parts: []*genai.Part{{Text: text}}})
		}
		reply, err := client.Models.EmbedContent(ctx, c.config.Model, contents, geminiOptions(c, purpose))
		if err != nil {
			return nil, err
		}
		for _, embedding := range reply.Embeddings {
			if embedding != nil {
				vectors = append(vectors, embedding.Values)
			}
		}
		return vectors, nil
	}, nil
}

func geminiOptions(c *Client, purpose embed.Purpose) *genai.EmbedContentConfig {
	var options genai.EmbedContentConfig
	if c.prefixes == (embed.Prefixes{}) { // a model that takes prefixes ignores the task type
		options.TaskType = [...]string{embed.Document: "RETRIEVAL_DOCUMENT", embed.Query: "RETRIEVAL_QUERY"}[purpose]
	}
	if c.config.Dimensions > 0 {
		options.OutputDimensionality = new(int32(c.config.Dimensions))
	}
	return &options
}
