// Package remote embeds through a provider's API. Each provider is a table of limits and a way to send one request;
// the batching, retries and care of keys are shared.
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
	"sync"
	"time"
	"unicode"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/text/clip"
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

	// findsURL says that the SDK needs none, and keyHeader names the key's header unless it is a bearer token.
	findsURL  bool
	keyHeader string

	// prepare, if set, adapts a client to its model and to the forms that its URL may have.
	prepare func(*Client)
	connect func(context.Context, *Client) (sender, error)
}

// sender makes one request, through [Client.httpClient] and without retries.
type sender func(ctx context.Context, purpose embed.Purpose, texts []string) ([][]float32, error)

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
	send     sender
	size     batchSize
	// firstPause and network are fields so that tests need not wait.
	firstPause time.Duration
	network    http.RoundTripper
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
	c := &Client{config: config, api: api, prefixes: embed.PrefixesOf(config.Model), firstPause: firstPause, network: network}
	if api.prepare != nil {
		api.prepare(c)
	}
	c.size.texts, c.size.most = c.api.maxTexts, c.api.maxTexts

	var err error
	switch c.base, err = url.Parse(c.config.URL); {
	case strings.ContainsFunc(config.Key, unicode.IsControl):
		return nil, errors.New("the embedder's key holds a line break or another control character")
	case c.config.URL == "" && api.findsURL:
	case c.config.URL == "" || c.config.Model == "":
		return nil, fmt.Errorf("%s needs --embedder-url and --embedder-model", config.Provider)
	case err != nil || c.base.Host == "" || c.base.Scheme != "http" && c.base.Scheme != "https":
		return nil, errors.New("the embedder's URL is not usable: write it as https://host/v1")
	case config.Key == "" && c.config.URL == api.url && len(api.keyVariables) > 0:
		return nil, fmt.Errorf("%s needs a key: set %s", config.Provider, strings.Join(api.keyVariables, " or "))
	}
	if c.send, err = api.connect(ctx, c); err != nil {
		return nil, err
	}
	return c, nil
}

// Traits implements [embed.Model].
func (c *Client) Traits() embed.Traits {
	return embed.Traits{
		Name: c.config.Provider + "/" + c.config.Model, Batch: c.api.maxTexts, Parallel: c.api.parallel,
		Symmetric: !c.api.knowsPurpose && c.prefixes == embed.Prefixes{},
	}
}

// Embed implements [embed.Model].
func (c *Client) Embed(ctx context.Context, purpose embed.Purpose, texts []string) (vectors [][]float32, _ error) {
	for len(vectors) < len(texts) {
		batch := c.nextBatch(purpose, texts[len(vectors):])
		found, err := c.embedBatch(ctx, purpose, batch)
		c.size.adapt(len(batch), err)
		if err != nil {
			return vectors, err
		}
		vectors = append(vectors, found...)
	}
	return vectors, nil
}

// nextBatch returns as many of the first texts as one request takes, as they are to be sent.
func (c *Client) nextBatch(purpose embed.Purpose, texts []string) (batch []string) {
	tokens := 0
	for _, text := range texts[:min(len(texts), c.size.get())] {
		// No provider takes an empty text.
		text = clip.Head(cmp.Or(c.prefixes[purpose]+text, " "), c.api.maxTextBytes)
		tokens += mostTokens(text)
		if len(batch) > 0 && tokens > c.api.maxTokens {
			break
		}
		batch = append(batch, text)
	}
	return batch
}

// embedBatch shortens a lone text until it is taken, since a server does not say how much its model reads.
func (c *Client) embedBatch(ctx context.Context, purpose embed.Purpose, texts []string) ([][]float32, error) {
	vectors, err := c.sendPatiently(ctx, purpose, texts)
	if errors.Is(err, embed.ErrRefused) && len(texts) == 1 && len(texts[0]) > leastTextBytes {
		return c.embedBatch(ctx, purpose, []string{clip.Head(texts[0], len(texts[0])/2)})
	}
	if err != nil {
		return nil, err
	}
	if len(vectors) != len(texts) || slices.ContainsFunc(vectors, func(v []float32) bool { return len(v) == 0 }) {
		return nil, fmt.Errorf("%s did not return one vector for each of %d texts", c.config.Provider, len(texts))
	}
	return vectors, nil
}

// mostTokens is rarely too low, in any script: prose has four bytes a token, and code or Korean about three.
func mostTokens(text string) int { return len(text)/2 + 2 }

// usualRefill is how long a quota is taken to stay spent when the provider does not say. Most last a minute.
const usualRefill = 90 * time.Second

// batchSize is how many texts a request has for now. A quota may count texts or tokens, and a batch above what is left
// of it would never pass.
type batchSize struct {
	mu          sync.Mutex
	texts, most int
	// A size is kept until the quota has had time to refill: it may count requests, and then small batches waste it.
	changed time.Time
	refill  time.Duration
}

func (b *batchSize) get() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.texts
}

// adapt halves the size after a batch met a quota, and doubles it after a full one passed.
func (b *batchSize) adapt(sent int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch throttled, _ := errors.AsType[embed.Throttled](err); {
	case throttled.OverQuota && sent > 1 && time.Since(b.changed) >= b.refill:
		b.texts, b.changed, b.refill = sent/2, time.Now(), 0
		if throttled.Wait <= 0 { // nothing says when to try again, so many refusals may come of one spent quota
			b.refill = usualRefill
		}
	case err == nil && sent >= b.texts:
		b.texts, b.changed = min(2*b.texts, b.most), time.Now()
	}
}
