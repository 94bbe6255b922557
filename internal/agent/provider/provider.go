// Package provider streams replies from OpenAI-compatible and Anthropic endpoints. It alone imports their SDKs.
package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

// sdkRetries is how often an SDK repeats a request that met a rate limit, an overload or no server.
const sdkRetries = 5

// Config names a model and its endpoint.
type Config struct {
	// Provider is openai or anthropic. Default: anthropic for a claude model at the default URL, else openai.
	Provider string
	Model    string
	// BaseURL defaults to the provider's variable, and then to its own service.
	BaseURL string
	// APIKey defaults to the provider's variable, unless BaseURL names another host than that key is for.
	APIKey         string
	MaxReplyTokens int
}

var services = map[string]struct{ url, variables string }{
	"openai":    {"https://api.openai.com/v1", "OPENAI_"},
	"anthropic": {"https://api.anthropic.com", "ANTHROPIC_"},
}

// Resolve checks a configuration, and fills in its defaults from an environment.
func (c Config) Resolve(getenv func(string) string) (Config, error) {
	if c.Provider == "" && c.BaseURL == "" && strings.HasPrefix(c.Model, "claude") {
		c.Provider = "anthropic"
	}
	c.Provider = cmp.Or(strings.ToLower(c.Provider), "openai")
	service, known := services[c.Provider]
	if !known {
		return c, fmt.Errorf("--provider %s: use anthropic, or openai for every compatible server", c.Provider)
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

// New returns the model of a resolved configuration. It reads no variable and no file.
func New(config Config) chat.Model {
	if config.Provider == "anthropic" {
		return anthropicModel{config}
	}
	return openAIModel{config}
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
