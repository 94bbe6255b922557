package remote

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"

	"github.com/ollama/ollama/api"

	"github.com/taskbrief/taskbrief/internal/ollamakey"
	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// Ollama works on one request at a time, so a small batch is what keeps a query from waiting long.
var ollama = provider{
	model: "nomic-embed-text", url: "http://127.0.0.1:11434", urlVariable: "OLLAMA_HOST",
	maxTexts: 8, maxTokens: 8000, maxTextBytes: 8000, parallel: 1,
	prepare: func(c *Client) {
		c.config.URL, c.config.Model = ollamaURL(c.config.URL), strings.TrimSuffix(c.config.Model, ":latest")
	},
	connect: func(_ context.Context, c *Client) (sender, error) {
		client := ollamakey.NewClient(c.base, c.httpClient(), c.config.Key)
		return func(ctx context.Context, _ embed.Purpose, texts []string) ([][]float32, error) {
			reply, err := client.Embed(ctx, &api.EmbedRequest{Model: c.config.Model, Input: texts, Truncate: new(true), Dimensions: c.config.Dimensions})
			if err != nil {
				return nil, err
			}
			return reply.Embeddings, nil
		}, nil
	},
}

// ollamaURL reads an address as Ollama reads OLLAMA_HOST, and also takes that of either of its APIs.
// The SDK can read only the variable itself, and not a flag.
func ollamaURL(address string) string {
	address = strings.TrimRight(strings.Trim(address, `"'`), "/")
	address = strings.TrimSuffix(strings.TrimSuffix(address, "/v1"), "/api/embed")
	if !strings.Contains(address, "://") {
		host, path, _ := strings.Cut(address, "/")
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), "11434")
		}
		address = strings.TrimSuffix("http://"+host+"/"+path, "/")
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return address // for [New] to refuse
	}
	// The variable also tells the server where to listen, and an address for every interface cannot be dialled everywhere.
	if ip := net.ParseIP(cmp.Or(parsed.Hostname(), "0.0.0.0")); ip.IsUnspecified() && parsed.Host != "" {
		loopback := "127.0.0.1"
		if ip.To4() == nil {
			loopback = "::1"
		}
		parsed.Host = strings.TrimSuffix(net.JoinHostPort(loopback, parsed.Port()), ":")
	}
	return parsed.String()
}
