package provider

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/openai/openai-go/v3/option"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
)

// errAdapted says that the endpoint wants requests in another form, which the model now uses.
var errAdapted = errors.New("the endpoint wants another form of request")

// openAIModel speaks Chat Completions, which every compatible server has, until it knows that this one needs more.
type openAIModel struct {
	Config
	// responses is set for OpenAI's models, which cannot call tools through Chat Completions while they reason.
	responses atomic.Bool
	// ollama is set for Ollama, whose compatible API drops the oldest messages without a word.
	ollama, askedIfOllama atomic.Bool
	// noStreamOptions is set for Mistral and others, which refuse the field.
	noStreamOptions atomic.Bool
}

func newOpenAIModel(config Config) *openAIModel {
	m := &openAIModel{Config: config}
	m.responses.Store(isOpenAI(config.BaseURL))
	// Ollama's own service gives each model its whole window.
	m.askedIfOllama.Store(hostOf(config.BaseURL) == "ollama.com")
	return m
}

func isOpenAI(baseURL string) bool { return strings.HasSuffix(hostOf(baseURL), ".openai.com") }

// Reply repeats a request at most twice, as each adaptation is made once and is kept.
func (m *openAIModel) Reply(ctx context.Context, request chat.Request) (chat.Reply, error) {
	for {
		switch {
		case m.responses.Load():
			return responsesModel{m.Config}.Reply(ctx, request)
		case m.ollama.Load():
			return ollamaModel{m.Config}.Reply(ctx, request)
		}
		if reply, err := m.complete(ctx, request); !errors.Is(err, errAdapted) {
			return reply, err
		}
	}
}

// adapt takes the advice in a refusal, and reports whether there was any.
func (m *openAIModel) adapt(e *exchange, sentStreamOptions bool) bool {
	switch {
	case e.status < http.StatusBadRequest || e.status >= http.StatusInternalServerError:
		return false
	case strings.Contains(e.refusal, "v1/responses"):
		m.responses.Store(true)
	case sentStreamOptions && strings.Contains(e.refusal, "stream_options"):
		m.noStreamOptions.Store(true)
	default:
		return false
	}
	return true
}

// isOllama also asks the server, since a gateway may pass on Ollama's fingerprint without offering its API.
func (m *openAIModel) isOllama(ctx context.Context, fingerprint string) bool {
	if fingerprint == "fp_ollama" && !m.askedIfOllama.Load() {
		if (ollamaModel{m.Config}).answers(ctx) {
			m.ollama.Store(true)
		}
		m.askedIfOllama.Store(ctx.Err() == nil)
	}
	return m.ollama.Load()
}

func openAIOptions(e *exchange) []option.RequestOption {
	options := []option.RequestOption{option.WithBaseURL(e.config.BaseURL), option.WithHTTPClient(e.client()), option.WithMaxRetries(sdkRetries)}
	if e.config.APIKey != "" {
		options = append(options, option.WithAPIKey(e.config.APIKey))
	}
	return options
}
