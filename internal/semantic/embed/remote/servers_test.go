package remote

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

const testKey = "plain-words-that-look-like-no-key"

// wireRequest has the fields of every API, and a field of none is an error.
type wireRequest struct {
	Model           string        `json:"model"`
	Input           []string      `json:"input"`
	Format          string        `json:"encoding_format"`
	Truncate        any           `json:"truncate"`
	Options         any           `json:"options"`
	Dimensions      int           `json:"dimensions"`
	OutputDimension int           `json:"output_dimension"`
	Requests        []wireRequest `json:"requests"`
	TaskType        string        `json:"taskType"`
	Dimensionality  int           `json:"outputDimensionality"`
	Content         struct {
		Parts []struct{ Text string }
	} `json:"content"`
	InputText string   `json:"inputText"`
	Texts     []string `json:"texts"`
	InputType string   `json:"input_type"`
	Types     []string `json:"embedding_types"`
}

// dialect is a provider as its own documentation describes it. Its limits count two bytes as a token.
type dialect struct {
	config              Config
	path                string
	keyVariable         string
	authorized          func(http.Header) bool
	maxTexts, maxTokens int
	// read returns the texts, the dimensions asked for, and the purpose if the API has one.
	read  func(wireRequest) (texts []string, dimensions int, purpose string)
	write func(vectors [][]float32) any
	// refuses, if set, says whether a request gets a 400.
	refuses func(wireRequest) bool
}

func hasBearer(h http.Header) bool { return h.Get("Authorization") == "Bearer "+testKey }

func isSigned(h http.Header) bool {
	signature := h.Get("Authorization")
	return strings.HasPrefix(signature, "AWS4-HMAC-SHA256 Credential=tester/") && strings.Contains(signature, "/eu-west-1/bedrock/aws4_request")
}

func readInput(r wireRequest) ([]string, int, string) { return r.Input, r.Dimensions, "" }

func writeReversed(vectors [][]float32) any {
	var data []object
	for i, vector := range slices.Backward(vectors) {
		data = append(data, object{"index": i, "embedding": vector})
	}
	return object{"data": data}
}

var dialects = map[string]dialect{
	"openai": {
		config: Config{Provider: "openai"}, path: "/embeddings", keyVariable: "OPENAI_API_KEY", authorized: hasBearer,
		maxTexts: 2048, maxTokens: 300_000, read: readInput, write: writeReversed,
	},
	"openai-compatible": {
		config: Config{Provider: "openai-compatible", Model: "m", Key: testKey}, path: "/embeddings", authorized: hasBearer,
		maxTexts: 32, maxTokens: 16_384, read: readInput, write: writeReversed,
	},
	"mistral": {
		config: Config{Provider: "mistral"}, path: "/embeddings", keyVariable: "MISTRAL_API_KEY", authorized: hasBearer,
		maxTexts: 512, maxTokens: 16_384, write: writeReversed,
		read: func(r wireRequest) ([]string, int, string) { return r.Input, r.OutputDimension, "" },
	},
	"ollama": {
		config: Config{Provider: "ollama", Model: "m", Key: testKey}, path: "/api/embed", authorized: hasBearer,
		maxTexts: 1000, maxTokens: 1 << 20, read: readInput,
		write: func(vectors [][]float32) any { return object{"embeddings": vectors} },
	},
	"gemini": {
		config: Config{Provider: "gemini"}, path: "/v1beta/models/gemini-embedding-001:batchEmbedContents", keyVariable: "GEMINI_API_KEY",
		authorized: func(h http.Header) bool { return h.Get("x-goog-api-key") == testKey },
		maxTexts:   100, maxTokens: 20_000,
		read: func(r wireRequest) (texts []string, _ int, _ string) {
			for _, each := range r.Requests {
				texts = append(texts, each.Content.Parts[0].Text)
			}
			return texts, r.Requests[0].Dimensionality, r.Requests[0].TaskType
		},
		write: func(vectors [][]float32) any {
			var embeddings []object
			for _, vector := range vectors {
				embeddings = append(embeddings, object{"values": vector})
			}
			return object{"embeddings": embeddings}
		},
	},
	"bedrock titan": {
		config: Config{Provider: "bedrock"}, path: "/model/amazon.titan-embed-text-v2:0/invoke", authorized: isSigned, maxTexts: 1, maxTokens: 8192,
		read:  func(r wireRequest) ([]string, int, string) { return []string{r.InputText}, r.Dimensions, "" },
		write: func(vectors [][]float32) any { return object{"embedding": slices.Concat(vectors...)} },
	},
	"bedrock cohere": {
		config: Config{Provider: "bedrock", Model: "cohere.embed-english-v3"}, path: "/model/cohere.embed-english-v3/invoke",
		keyVariable: "AWS_BEARER_TOKEN_BEDROCK", authorized: hasBearer, maxTexts: 96, maxTokens: 96 * 1024,
		read:  func(r wireRequest) ([]string, int, string) { return r.Texts, r.OutputDimension, r.InputType },
		write: func(vectors [][]float32) any { return object{"embeddings": object{"float": vectors}} },
		refuses: func(r wireRequest) bool {
			return r.OutputDimension != 0 || slices.ContainsFunc(r.Texts, func(text string) bool {
				return utf8.RuneCountInString(text) > 2048 || len(text)/2 > 512 && r.Truncate != "END"
			})
		},
	},
}

func init() {
	v4 := dialects["bedrock cohere"]
	v4.config.Model, v4.path, v4.maxTokens = "eu.cohere.embed-v4:0", "/model/eu.cohere.embed-v4:0/invoke", 128_000
	v4.refuses = func(r wireRequest) bool { return r.Truncate == "END" }
	dialects["bedrock cohere 4"] = v4

	// This model ignores the task type, and reads the purpose from the start of a text.
	first, second := dialects["gemini"], dialects["gemini"]
	second.config.Model, second.path = "models/gemini-embedding-2", "/v1beta/models/gemini-embedding-2:batchEmbedContents"
	second.read = func(r wireRequest) (texts []string, dimensions int, purpose string) {
		texts, dimensions, _ = first.read(r)
		for i, text := range texts {
			if rest, found := strings.CutPrefix(text, "task: search result | query: "); found {
				text, purpose = rest, "query"
			}
			texts[i] = cmp.Or(strings.TrimPrefix(text, "title: none | text: "), " ")
		}
		return texts, dimensions, purpose
	}
	dialects["gemini 2"] = second
}

// server speaks a dialect. A text's vector starts with the number that the text starts with.
type server struct {
	dialect
	t *testing.T

	mu sync.Mutex
	// faults answer the next requests, one each.
	faults   []http.HandlerFunc
	requests int
	purpose  string
	texts    []string
}

// isolate leaves no real credentials within reach, and keeps the AWS SDK from looking for a metadata service.
func isolate(t *testing.T) {
	for _, api := range providers {
		for _, name := range append([]string{api.urlVariable, "AWS_PROFILE", "OLLAMA_AUTH", "AWS_SESSION_TOKEN", "AWS_DEFAULT_REGION"}, api.keyVariables...) {
			if name != "" {
				t.Setenv(name, "")
			}
		}
	}
	absent := t.TempDir() + "/absent"
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent,
		"AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret",
	} {
		t.Setenv(name, value)
	}
}

func serve(t *testing.T, d dialect, faults ...http.HandlerFunc) (*server, *Client) {
	isolate(t)
	if d.keyVariable != "" {
		t.Setenv(d.keyVariable, testKey+"\r\n")
	}
	s := &server{dialect: d, t: t, faults: faults}
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	d.config.URL = listening.URL + "/"
	client, err := New(t.Context(), d.config)
	if err != nil {
		t.Fatal(err)
	}
	client.firstPause = 1
	return s, client
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests++; s.requests <= len(s.faults) {
		_, _ = io.Copy(io.Discard, r.Body)
		s.faults[s.requests-1](w, r)
		return
	}
	var request wireRequest
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil || r.URL.Path != s.path || !s.authorized(r.Header) {
		s.t.Errorf("bad request to %s with %v: %v", r.URL.Path, r.Header, err)
		return
	}
	if s.refuses != nil && s.refuses(request) {
		http.Error(w, "malformed input request", http.StatusBadRequest)
		return
	}
	texts, dimensions, purpose := s.read(request)
	if tokens := len(strings.Join(texts, "")) / 2; len(texts) > s.maxTexts || tokens > s.maxTokens || slices.Contains(texts, "") {
		s.t.Errorf("a request has %d texts and %d tokens, or an empty text", len(texts), tokens)
	}
	s.purpose, s.texts = purpose, texts
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		vectors[i] = make([]float32, max(dimensions, 2))
		_, _ = fmt.Sscan(text, &vectors[i][0])
	}
	_ = json.NewEncoder(w).Encode(s.write(vectors))
}

func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}
