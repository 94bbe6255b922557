package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ollama/ollama/envconfig"
	"github.com/tphakala/simd/f32"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

func embedOne(t *testing.T, client *Client, text string) error {
	_, err := client.Embed(t.Context(), embed.Document, []string{text})
	return err
}

var conformance = map[string]func(*testing.T, dialect){
	"keeps order within the limits": func(t *testing.T, d dialect) {
		_, client := serve(t, d)
		texts := []string{""}
		for i := 1; i < 220; i++ {
			texts = append(texts, fmt.Sprint(i, " ", strings.Repeat("가 b", i/180*i*8)))
		}
		vectors, err := client.Embed(t.Context(), embed.Document, texts)
		if err != nil || len(vectors) != len(texts) {
			t.Fatalf("got %d vectors, %v", len(vectors), err)
		}
		for i, vector := range vectors {
			if vector[0] != float32(i) {
				t.Fatalf("text %d got the vector of %v", i, vector[0])
			}
		}
	},
	"passes purpose and dimensions": func(t *testing.T, d dialect) {
		if d.refuses == nil || !d.refuses(wireRequest{OutputDimension: 7}) {
			d.config.Dimensions = 7
		}
		s, client := serve(t, d)
		vectors, err := client.Embed(t.Context(), embed.Query, []string{"1"})
		if err != nil || len(vectors[0]) != max(d.config.Dimensions, 2) {
			t.Fatalf("got %v, %v", vectors, err)
		}
		if asked := strings.HasSuffix(strings.ToLower(s.purpose), "query"); asked == client.Traits().Symmetric {
			t.Errorf("the purpose is %q, and the traits are %+v", s.purpose, client.Traits())
		}
	},
	"sends a whole passage": func(t *testing.T, d dialect) {
		s, client := serve(t, d)
		want := 3000
		if isCohereV3(client) {
			want = 2048
		}
		if err := embedOne(t, client, strings.Repeat("a", 3000)); err != nil || s.requests != 1 || len(s.texts[0]) != want {
			t.Errorf("%d requests, %v, and the last had %d bytes", s.requests, err, len(strings.Join(s.texts, "")))
		}
	},
	"retries what may pass": func(t *testing.T, d dialect) {
		hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
		s, client := serve(t, d, hangUp, answer(429, "", "Retry-After", "0"))
		if err := embedOne(t, client, "1"); err != nil || s.requests != 3 {
			t.Errorf("%d requests, %v", s.requests, err)
		}
	},
	"gives up in the end": func(t *testing.T, d dialect) {
		s, client := serve(t, d, answer(500, ""), answer(503, ""), answer(502, "<html>Bad gateway"))
		if err := embedOne(t, client, "1"); err == nil || !strings.Contains(err.Error(), "502") || s.requests != 3 {
			t.Errorf("%d requests, %v", s.requests, err)
		}
	},
	"hands on a long pause": func(t *testing.T, d dialect) {
		for _, fault := range []http.HandlerFunc{
			answer(429, "", "Retry-After", "3600"), answer(429, "", "Retry-After-Ms", "3600000", "Retry-After", "1"),
			answer(503, "", "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)),
			answer(429, `{"error": {"details": [{"retryDelay": "3600s"}]}}`),
		} {
			s, client := serve(t, d, fault)
			err := embedOne(t, client, "1")
			if throttled, _ := errors.AsType[embed.Throttled](err); throttled.Wait.Round(10*time.Minute) != time.Hour || s.requests != 1 {
				t.Errorf("%d requests, a pause of %s, %v", s.requests, throttled.Wait, err)
			}
		}
	},
	"keeps the key to itself": func(t *testing.T, d dialect) {
		d.config.Key = testKey
		s, client := serve(t, d, answer(401, "wrong key\n"+testKey), answer(307, "", "Location", "/elsewhere"))
		for i, want := range []string{"401 Unauthorized: wrong key [REDACTED]", "307"} {
			if err := embedOne(t, client, "1"); err == nil || !strings.Contains(err.Error(), want) || s.requests != i+1 {
				t.Errorf("%d requests, %v", s.requests, err)
			}
		}
	},
	"shortens a refused text": func(t *testing.T, d dialect) {
		s, client := serve(t, d, answer(400, "too long"), answer(500, "input is too large to process"))
		if err := embedOne(t, client, strings.Repeat("é", 999)); err != nil || len(s.texts[0]) > 500 || strings.ContainsRune(s.texts[0], utf8.RuneError) {
			t.Errorf("sent %q, %v", s.texts, err)
		}
		_, client = serve(t, d, answer(400, "no"))
		if err := embedOne(t, client, "short"); !errors.Is(err, embed.ErrRefused) {
			t.Error(err)
		}
	},
	"refuses a reply that lacks vectors": func(t *testing.T, d dialect) {
		none, _ := json.Marshal(d.write(nil))
		for _, body := range []string{string(none), "<html>Sign in", "{}", "null", `{"data": [{"index": 5, "embedding": [1]}]}`} {
			_, client := serve(t, d, answer(200, body))
			if err := embedOne(t, client, "1"); err == nil {
				t.Errorf("took %s", body)
			}
		}
	},
	"stops with its context": func(t *testing.T, d dialect) {
		ctx, cancel := context.WithCancel(t.Context())
		_, client := serve(t, d, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
		if _, err := client.Embed(ctx, embed.Query, []string{"1"}); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	},
}

func TestEveryProvider(t *testing.T) {
	for provider, d := range dialects {
		for name, test := range conformance {
			t.Run(provider+"/"+name, func(t *testing.T) { test(t, d) })
		}
	}
}

func TestUnusableSettingsNameTheWayOut(t *testing.T) {
	isolate(t)
	for want, config := range map[string]Config{
		"OPENAI_API_KEY":   {Provider: "openai"},
		"GEMINI_API_KEY":   {Provider: "gemini"},
		"AWS_REGION":       {Provider: "bedrock"},
		"--embedder-model": {Provider: "openai-compatible", URL: "http://127.0.0.1:1"},
		"https://host/v1":  {Provider: "openai", URL: "localhost:8080"},
		"cohere.embed-v4":  {Provider: "bedrock", Model: "cohere.embed-english-v3", Dimensions: 256},
		"line break":       {Provider: "mistral", Key: "two\nlines"},
	} {
		if t.Setenv("AWS_REGION", "eu-west-1"); want == "AWS_REGION" {
			t.Setenv("AWS_REGION", "")
		}
		if _, err := New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", config, err)
		}
	}
}

func TestOllamaAddresses(t *testing.T) {
	for given, want := range map[string]string{
		"gpu": "http://gpu:11434", "gpu:80": "http://gpu:80", "[::1]": "http://[::1]:11434", "https://gpu/v1/": "https://gpu",
	} {
		if got := ollamaURL(given); got != want {
			t.Errorf("%s gives %s, want %s", given, got, want)
		}
	}
	for _, given := range []string{"0.0.0.0", "0.0.0.0:7", "http://0.0.0.0:7", "::", "[::]:7", `"gpu:7"`, "gpu:7/ollama", "gpu/ollama"} {
		t.Setenv("OLLAMA_HOST", given)
		if got, want := ollamaURL(given), envconfig.ConnectableHost().String(); got != want {
			t.Errorf("%s gives %s, and Ollama's own client %s", given, got, want)
		}
	}
}

func TestRealOllamaMatchesTheReference(t *testing.T) {
	url := os.Getenv("TASKBRIEF_TEST_OLLAMA")
	if url == "" {
		t.Skip("set TASKBRIEF_TEST_OLLAMA to an Ollama that serves all-MiniLM-L6-v2 as all-minilm")
	}
	data, err := os.ReadFile("../local/testdata/reference.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var want struct {
		Text   string
		Vector []float32
	}
	if err := json.NewDecoder(strings.NewReader(string(data))).Decode(&want); err != nil {
		t.Fatal(err)
	}
	for provider, base := range map[string]string{"ollama": url, "openai-compatible": url + "/v1"} {
		client, err := New(t.Context(), Config{Provider: provider, URL: base, Model: "all-minilm"})
		if err != nil {
			t.Fatal(err)
		}
		vectors, err := client.Embed(t.Context(), embed.Document, []string{strings.Repeat("far too long ", 600), want.Text, "Another text"})
		if err != nil {
			t.Fatal(err)
		}
		if cosine := f32.DotProduct(vectors[1], want.Vector); cosine < 0.999 {
			t.Errorf("%s: the cosine with the reference is %g", provider, cosine)
		}
		client.config.Model = "absent"
		if err := embedOne(t, client, "1"); err == nil || !strings.Contains(err.Error(), "not found") {
			t.Errorf("%s: an absent model gives %v", provider, err)
		}
	}
}
