// Package ollamakey lets Ollama's SDK log in with an API key, which it has no setting for.
package ollamakey

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/ollama/ollama/api"
)

// NewClient returns a client that sends the key, if there is one, through the HTTP client's own transport.
//
// The SDK signs each request to "ollama.com" with the key file of an installed Ollama, and fails without that file. It
// compares the name exactly, so it is given the name in capitals.
func NewClient(base *url.URL, client *http.Client, key string) *api.Client {
	if key == "" {
		return api.NewClient(base, client)
	}
	unsigned := *base
	unsigned.Host = strings.Replace(base.Host, "ollama.com", "OLLAMA.COM", 1)
	keyed := *client
	keyed.Transport = transport{next: client.Transport, host: base.Host, key: key}
	return api.NewClient(&unsigned, &keyed)
}

type transport struct {
	next      http.RoundTripper
	host, key string
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Host = t.host
	request.URL.Host = t.host
	request.Header.Set("Authorization", "Bearer "+t.key)
	return t.next.RoundTrip(request)
}
