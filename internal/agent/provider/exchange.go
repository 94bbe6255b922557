package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/limit"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	// maxSilence is long, as a local model may read a prompt for minutes before its first token.
	maxSilence      = 10 * time.Minute
	maxStreamBytes  = 64 << 20
	maxRefusalBytes = 1000
	// longestWait is for a limit's end. Past it, the agent pauses instead of holding the task.
	longestWait = time.Minute
	// shortestKey tells a key from the placeholder that people give a local server.
	shortestKey = 7
)

var tooLong = regexp.MustCompile(`(?i)context[ _](length|size|window|limit)|(prompt|input) is too long|too many tokens`)

// exchange is one request and its streamed reply. As the SDKs' transport it bounds the stream, and keeps a refusal's
// own words, which their errors drop or bury.
type exchange struct {
	config  Config
	ctx     context.Context
	cancel  context.CancelCauseFunc
	silence *time.Timer
	status  int
	refusal string
	// limitEnds is when the refusal's usage limit ends, if it is one and says so.
	limitEnds time.Time

	text  strings.Builder
	calls []*partialCall
	// finished says that the endpoint or the caller ended the reply, and not a fault.
	finished, cut bool
	tokens        int64
	// stopReason is the endpoint's word for why the reply ended, and declined the model's words for a refusal.
	stopReason string
	declined   strings.Builder
}

type partialCall struct {
	id, name  string
	arguments strings.Builder
}

func newExchange(ctx context.Context, config Config) *exchange {
	e := &exchange{config: config}
	e.ctx, e.cancel = context.WithCancelCause(ctx)
	e.silence = time.AfterFunc(maxSilence, func() { e.cancel(fmt.Errorf("%w: nothing came for %s", chat.ErrBroken, maxSilence)) })
	return e
}

func (e *exchange) close() {
	e.silence.Stop()
	e.cancel(nil)
}

// client follows no redirect, which would carry the key to another host.
func (e *exchange) client() *http.Client {
	return &http.Client{Transport: e, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (e *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	e.status, e.refusal, e.limitEnds = 0, "", time.Time{}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if e.status = response.StatusCode; e.status == http.StatusOK {
		response.Body = heard{http.MaxBytesReader(nil, response.Body, maxStreamBytes), e.silence}
		return response, nil
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, 8*maxRefusalBytes)) // a part of it is still of use
	e.refusal = string(said)
	if limit.IsRefusal(e.status, e.refusal) {
		e.limitEnds = limit.EndOf(response.Header, e.refusal, time.Now())
	}
	if !e.isWorthRepeating() {
		response.Header.Set("X-Should-Retry", "false") // Anthropic's SDK would wait for any length of time
	}
	refused := *response
	refused.Body = io.NopCloser(bytes.NewReader(said))
	return &refused, nil
}

func (e *exchange) isWorthRepeating() bool {
	return time.Until(e.limitEnds) <= longestWait && !limit.IsOversized(e.refusal)
}

// heard restarts the timer whenever something arrives.
type heard struct {
	io.ReadCloser
	silence *time.Timer
}

func (h heard) Read(p []byte) (int, error) {
	defer h.silence.Reset(maxSilence)
	return h.ReadCloser.Read(p)
}

// addText reports whether the caller has read enough.
func (e *exchange) addText(text string, request chat.Request) bool {
	e.text.WriteString(text)
	enough := text != "" && request.Enough != nil && request.Enough(e.text.String())
	e.finished = e.finished || enough
	return enough
}

func (e *exchange) addCall(id string) *partialCall {
	e.calls = append(e.calls, &partialCall{id: id})
	return e.calls[len(e.calls)-1]
}

func (e *exchange) addWholeCall(id, name, arguments string) {
	call := e.addCall(id)
	call.name = name
	call.arguments.WriteString(arguments)
}

// stop takes a stop reason of any API. No two of them give one word different meanings.
func (e *exchange) stop(reason string) {
	e.finished, e.stopReason = true, reason
	e.cut = reason == "length" || reason == "max_tokens" || reason == "max_output_tokens"
}

// end returns the reply, or explains why there is none.
func (e *exchange) end(err error, original chat.Original) (chat.Reply, error) {
	switch reason := e.stopReason; {
	case !e.finished:
		return chat.Reply{}, e.explain(err)
	case reason == "refusal", reason == "content_filter", e.declined.Len() > 0:
		return chat.Reply{}, fmt.Errorf("%w: %s", chat.ErrRefused, e.quote(e.declined.String(), fmt.Errorf("it stopped with %s", reason)))
	case reason == "model_context_window_exceeded", reason == "model_length":
		return chat.Reply{}, fmt.Errorf("%w: its window ended within the reply", chat.ErrTooLong)
	case reason == "error", reason == "insufficient_system_resource":
		return chat.Reply{}, fmt.Errorf("%w: it stopped with %s", chat.ErrBroken, reason)
	}
	reply := chat.Reply{Text: e.text.String(), Original: original, Cut: e.cut, Tokens: int(e.tokens)}
	for _, call := range e.calls {
		reply.Calls = append(reply.Calls, chat.Call{ID: call.id, Name: call.name, Arguments: call.arguments.String()})
	}
	return reply, nil
}

func (e *exchange) explain(err error) error {
	host := hostOf(e.config.BaseURL)
	if err == nil {
		err = errors.New("the stream ended early, or the server does not stream")
	}
	switch {
	case e.ctx.Err() != nil:
		return context.Cause(e.ctx)
	case e.status == 0:
		return fmt.Errorf("cannot reach the model at %s: %w", host, err)
	case e.status == http.StatusOK && limit.IsRefusal(e.status, err.Error()):
		return fmt.Errorf("%w: %w", chat.ErrBroken, &limit.Error{Message: e.quote("", err), Ends: limit.EndIn(err.Error(), time.Now())})
	case limit.IsRefusal(e.status, e.refusal):
		return &limit.Error{Message: fmt.Sprintf("%s answered %d (%s)", host, e.status, e.quote(e.refusal, err)), Ends: e.limitEnds}
	case e.status == http.StatusRequestEntityTooLarge, limit.IsOversized(e.refusal + err.Error()),
		tooLong.MatchString(e.refusal + err.Error()):
		return fmt.Errorf("%w: %s", chat.ErrTooLong, e.quote(e.refusal, err))
	case e.status == http.StatusOK:
		return fmt.Errorf("%w: %s", chat.ErrBroken, e.quote("", err))
	}
	wayOut := ""
	switch {
	case e.status == http.StatusUnauthorized || e.status == http.StatusForbidden:
		wayOut = ": give this endpoint's key in TASKBRIEF_API_KEY"
	case e.status == http.StatusNotFound && e.config.Provider == "ollama":
		wayOut = ": check --model, and fetch it with ollama pull"
	case e.status == http.StatusNotFound || e.status < http.StatusBadRequest:
		wayOut = ": check --model and --base-url, which ends in /v1 for most OpenAI-compatible servers"
	case strings.Contains(e.refusal, "support tools") || strings.Contains(e.refusal, "--jinja"):
		wayOut = ": try --tool-calls xml"
	}
	return fmt.Errorf("%s answered %d (%s)%s", host, e.status, e.quote(e.refusal, err), wayOut)
}

// quote prepares an endpoint's words for a stored result. Some repeat the key that they refuse.
func (e *exchange) quote(said string, fallback error) string {
	if said == "" {
		said = fallback.Error()
	}
	if len(e.config.APIKey) >= shortestKey {
		said = strings.ReplaceAll(said, e.config.APIKey, "[key]")
	}
	return clip.Head(strings.Join(strings.Fields(said), " "), maxRefusalBytes)
}
