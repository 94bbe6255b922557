// Package provider streams replies from OpenAI, Anthropic, Ollama and compatible endpoints, through their SDKs.
package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ollama/ollama/envconfig"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

const (
	// sdkRetries is how often an SDK repeats a request that met a rate limit, an overload or no server.
	sdkRetries = 5

	usualWindowTokens = 100_000
	// ollamaWindowTokens is smaller, as Ollama takes the memory for a whole window when it loads a model.
	ollamaWindowTokens = 32_768
	ollamaPort         = ":11434"
	// Reasoning counts towards a reply's limit, but many compatible servers refuse a higher one than the usual.
	usualReplyTokens, reasoningReplyTokens = 8192, 16_384
)

// Config names a model and its endpoint.
type Config struct {
	// Provider is openai, anthropic or ollama. Default: anthropic for a claude model at the default URL, ollama at
	// Ollama's port, else openai.
	Provider string
	Model    string
	// BaseURL defaults to the provider's variable, and then to its own service.
	BaseURL string
	// APIKey defaults to the provider's variable, unless BaseURL names another host than that key is for.
	APIKey string
	// WindowTokens is 0 unless the user gave it: see [Config.Window].
	WindowTokens int
	// MaxReplyTokens defaults by the provider, to at most a quarter of the window.
	MaxReplyTokens int
}

// Window returns the tokens that the model of a resolved configuration is taken to hold.
func (c Config) Window() int {
	if c.Provider == "ollama" {
		return cmp.Or(c.WindowTokens, ollamaWindowTokens)
	}
	return cmp.Or(c.WindowTokens, usualWindowTokens)
}

var services = map[string]struct{ url, variables string }{
	"openai":    {"https://api.openai.com/v1", "OPENAI_"},
	"anthropic": {"https://api.anthropic.com", "ANTHROPIC_"},
	"ollama":    {"", "OLLAMA_"},
}

// Resolve checks a configuration, and fills in its defaults from an environment.
func (c Config) Resolve(getenv func(string) string) (_ Config, err error) {
	given := strings.ToLower(c.Provider)
	c.Provider = cmp.Or(given, "openai")
	if given == "" && c.BaseURL == "" && strings.HasPrefix(c.Model, "claude") {
		c.Provider = "anthropic"
	}
	if c, err = c.withEndpoint(getenv); err != nil {
		return c, err
	}
	if given == "" && c.Provider == "openai" && strings.HasSuffix(hostOf(c.BaseURL), ollamaPort) {
		c.Provider = "ollama"
	}
	reply := usualReplyTokens
	if c.Provider == "anthropic" && hostOf(c.BaseURL) == hostOf(services["anthropic"].url) || isOpenAI(c.BaseURL) {
		reply = reasoningReplyTokens
	}
	c.MaxReplyTokens = cmp.Or(c.MaxReplyTokens, min(reply, c.Window()/4))
	return c, nil
}

func (c Config) withEndpoint(getenv func(string) string) (Config, error) {
	service, known := services[c.Provider]
	if !known {
		return c, fmt.Errorf("--provider %s: use anthropic, ollama, or openai for every compatible server", c.Provider)
	}
	if c.Provider == "ollama" {
		c.BaseURL = cmp.Or(c.BaseURL, envconfig.ConnectableHost().String())
	}
	usual := cmp.Or(strings.TrimSpace(getenv(service.variables+"BASE_URL")), service.url)
	c.BaseURL = cmp.Or(c.BaseURL, usual)
	host := hostOf(c.BaseURL)
	if host == "" {
		return c, errors.New("the model's base URL is not an HTTP URL: write it as --base-url http://127.0.0.1:8080/v1")
	}
	if c.APIKey == "" && (host == hostOf(usual) || host == hostOf(service.url)) {
		c.APIKey = getenv(service.variables + "API_KEY")
	}
	if c.APIKey = strings.TrimSpace(c.APIKey); c.APIKey == "" && host == hostOf(service.url) {
		return c, fmt.Errorf("%s needs a key: set %sAPI_KEY, or name a local server with --base-url", host, service.variables)
	}
	return c, nil
}

// New returns the model of a resolved configuration.
func New(config Config) chat.Model {
	switch config.Provider {
	case "anthropic":
		return anthropicModel{config}
	case "ollama":
		return ollamaModel{config}
	}
	return newOpenAIModel(config)
}

// rootOf is for the SDKs that add the API's version themselves.
func rootOf(baseURL string) string { return strings.TrimSuffix(strings.TrimRight(baseURL, "/"), "/v1") }

// resultsWithText returns a message's results, with its text at the end of the last. Mistral refuses a user's message
// after a tool's, and other models take one for a new request and drop their reasoning.
func resultsWithText(message chat.Message) []chat.Result {
	results := slices.Clone(message.Results)
	if last := len(results) - 1; last >= 0 && message.Text != "" {
		results[last].Text = strings.TrimRight(results[last].Text, "\n") + "\n\n" + message.Text
	}
	return results
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	return parsed.Host
}

// replayable returns a call's arguments as an object: endpoints refuse a history that holds anything else.
func replayable(call chat.Call) json.RawMessage {
	if strings.HasPrefix(strings.TrimSpace(call.Arguments), "{") && json.Valid([]byte(call.Arguments)) {
		return json.RawMessage(call.Arguments)
	}
	return json.RawMessage("{}")
}
