package remote

import (
	"context"
	"encoding/json"
	"net"
	"strings"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// Ollama works on one request at a time, so a small batch is what keeps a query from waiting long.
var ollama = provider{
	model: "nomic-embed-text", url: "http://127.0.0.1:11434", urlVariable: "OLLAMA_HOST",
	maxTexts: 8, maxTokens: 8000, maxTextBytes: 8000, parallel: 1,
	prepare: func(_ context.Context, c *Client) error {
		c.config.URL, c.config.Model = ollamaURL(c.config.URL), strings.TrimSuffix(c.config.Model, ":latest")
		return nil
	},
	request: func(c *Client, _ embed.Purpose, texts []string) (string, any) {
		return "api/embed", c.withDimensions("dimensions", object{"model": c.config.Model, "input": texts, "truncate": true})
	},
	parse: func(data []byte) ([][]float32, error) {
		var reply struct{ Embeddings [][]float32 }
		err := json.Unmarshal(data, &reply)
		return reply.Embeddings, err
	},
}

// ollamaURL takes the short forms that OLLAMA_HOST does, and the address of Ollama's OpenAI API.
func ollamaURL(address string) string {
	address = strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1")
	if strings.Contains(address, "://") {
		return address
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), "11434")
	}
	return "http://" + address
}
