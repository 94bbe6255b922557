package ollamakey

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// echo answers in place of the network, with what it was asked as the version.
type echo struct{}

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	body := fmt.Sprintf(`{"version": "%s %s %s"}`, r.Host, r.URL, r.Header.Get("Authorization"))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestAKeyNeedsNoInstalledOllama(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("OLLAMA_AUTH", "")
	client := NewClient(&url.URL{Scheme: "https", Host: "ollama.com"}, &http.Client{Transport: echo{}}, "k")
	if asked, err := client.Version(t.Context()); asked != "ollama.com https://ollama.com/api/version Bearer k" {
		t.Errorf("got %q, %v", asked, err)
	}
}
