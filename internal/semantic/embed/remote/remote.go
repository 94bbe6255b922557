// Package remote embeds through a provider's HTTP API. Each provider is a table of limits and a wire format; the
// batching, retries and care of keys are shared.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// leastTextBytes is how short a refused text is cut before it is given up.
const leastTextBytes = 400

// Config names a provider's model. What is empty comes from the provider's usual variables, or its defaults.
type Config struct {
	Provider   string
	Model      string
	URL        string
	Key        string
	Dimensions int
}

// provider describes one API.
type provider struct {
	model, url   string
	urlVariable  string
	keyVariables []string
	// A request takes up to maxTexts texts and maxTokens tokens, and each text up to maxTextBytes.
	maxTexts, maxTokens, maxTextBytes int
	parallel                          int
	// knowsPurpose says that the API treats queries and documents differently.
	knowsPurpose bool

	// prepare, if set, completes a client before its URL is read.
	prepare func(context.Context, *Client) error
	request func(c *Client, purpose embed.Purpose, texts []string) (path string, body any)
	parse   func(reply []byte) ([][]float32, error)
}

var providers = map[string]provider{
	"openai": openAI, "openai-compatible": compatible, "mistral": mistral, "ollama": ollama, "gemini": gemini, "bedrock": bedrock,
}

// Providers lists the names that [New] takes.
func Providers() []string { return slices.Sorted(maps.Keys(providers)) }

// Client implements [embed.Model].
type Client struct {
	config   Config
	api      provider
	base     *url.URL
	prefixes embed.Prefixes
	// firstPause is a field so that tests need not wait.
	firstPause time.Duration
	// authorize defaults to sending the key as a bearer token.
	authorize func(request *http.Request, body []byte) error
}

// New checks the configuration, and makes no request to the provider.
func New(ctx context.Context, config Config) (*Client, error) {
	api, known := providers[config.Provider]
	if !known {
		return nil, fmt.Errorf("the provider %q is not known", config.Provider)
	}
	config.Model = cmp.Or(strings.TrimSpace(config.Model), api.model)
	config.URL = strings.TrimSpace(cmp.Or(config.URL, os.Getenv(api.urlVariable), api.url))
	for _, name := range api.keyVariables {
		config.Key = cmp.Or(config.Key, os.Getenv(name))
	}
	config.Key = strings.TrimSpace(config.Key)
	c := &Client{config: config, api: api, prefixes: embed.PrefixesOf(config.Model), firstPause: firstPause}
	c.authorize = c.sendBearerToken
	if api.prepare != nil {
		if err := api.prepare(ctx, c); err != nil {
			return nil, err
		}
	}

	var err error
	switch c.base, err = url.Parse(c.config.URL); {
	case c.config.URL == "" || c.config.Model == "":
		return nil, fmt.Errorf("%s needs --embedder-url and --embedder-model", config.Provider)
	case err != nil || c.base.Host == "" || c.base.Scheme != "http" && c.base.Scheme != "https":
		return nil, errors.New("the embedder's URL is not usable: write it as https://host/v1")
	case config.Key == "" && c.config.URL == api.url && len(api.keyVariables) > 0:
		return nil, fmt.Errorf("%s needs a key: set %s", config.Provider, strings.Join(api.keyVariables, " or "))
	case strings.ContainsFunc(config.Key, unicode.IsControl):
		return nil, errors.New("the embedder's key holds a line break or another control character")
	}
	return c, nil
}

func (c *Client) sendBearerToken(request *http.Request, _ []byte) error {
	if c.config.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.Key)
	}
	return nil
}

// Traits implements [embed.Model].
func (c *Client) Traits() embed.Traits {
	return embed.Traits{
		Name: c.config.Provider + "/" + c.config.Model, Batch: c.api.maxTexts, Parallel: c.api.parallel,
		Symmetric: !c.api.knowsPurpose && c.prefixes == embed.Prefixes{},
	}
}

// Embed implements [embed.Model].
func (c *Client) Embed(ctx context.Context, purpose embed.Purpose, texts []string) (vectors [][]float32, err error) {
	var (
		batch  []string
		tokens int
	)
	flush := func() error {
		found, err := c.embedBatch(ctx, purpose, batch)
		vectors, batch, tokens = append(vectors, found...), nil, 0
		return err
	}
	for _, text := range texts {
		// No provider takes an empty text.
		text = cut(cmp.Or(c.prefixes[purpose]+text, " "), c.api.maxTextBytes)
		if len(batch) == c.api.maxTexts || len(batch) > 0 && tokens+mostTokens(text) > c.api.maxTokens {
			if err := flush(); err != nil {
				return nil, err
			}
		}
		batch, tokens = append(batch, text), tokens+mostTokens(text)
	}
	if len(batch) > 0 {
		err = flush()
	}
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// embedBatch shortens a lone text until it is taken, since a server does not say how much its model reads.
func (c *Client) embedBatch(ctx context.Context, purpose embed.Purpose, texts []string) ([][]float32, error) {
	path, body := c.api.request(c, purpose, texts)
	reply, err := c.post(ctx, path, body)
	if errors.Is(err, embed.ErrRefused) && len(texts) == 1 && len(texts[0]) > leastTextBytes {
		return c.embedBatch(ctx, purpose, []string{cut(texts[0], len(texts[0])/2)})
	}
	if err != nil {
		return nil, err
	}
	vectors, err := c.api.parse(reply)
	if err != nil {
		return nil, fmt.Errorf("the reply of %s is not an answer of its API: %w", c.base.Host, err)
	}
	if len(vectors) != len(texts) || slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) == 0 }) {
		return nil, fmt.Errorf("%s did not return one vector for each of %d texts", c.base.Host, len(texts))
	}
	return vectors, nil
}

// mostTokens is rarely too low, in any script: prose has four bytes a token, and code or Korean about three.
func mostTokens(text string) int { return len(text)/2 + 2 }

func cut(text string, maxBytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
