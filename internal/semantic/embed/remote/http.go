package remote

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

	"github.com/cenkalti/backoff/v4"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
)

const (
	maxRetries = 2
	firstPause = 50 * time.Millisecond
	// maxPause is the longest wait within a call. The caller is told of a longer one, and does without meanwhile.
	maxPause        = time.Second
	requestTimeout  = 2 * time.Minute
	maxReplyBytes   = 64 << 20
	maxMessageBytes = 300
)

var network = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute}

// failure is a request's error, as the transport judged it. It is taken back out of an SDK's wrapping, which may quote
// a URL with a key.
type failure struct {
	error
	mayPass bool
}

// sendPatiently tries again after a failure that may pass.
func (c *Client) sendPatiently(ctx context.Context, purpose embed.Purpose, texts []string) ([][]float32, error) {
	pauses := backoff.WithMaxRetries(backoff.NewExponentialBackOff(backoff.WithInitialInterval(c.firstPause), backoff.WithMultiplier(3)), maxRetries)
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		vectors, err := c.send(attempt, purpose, texts)
		cancel()
		failed, judged := errors.AsType[failure](err)
		switch {
		case err == nil:
			return vectors, nil
		case ctx.Err() != nil:
			return nil, fmt.Errorf("call %s: %w", c.config.Provider, ctx.Err())
		case !judged: // such as missing credentials, or a reply that is no answer of the API
			return nil, fmt.Errorf("call %s: %s", c.config.Provider, c.quote([]byte(err.Error())))
		}
		throttled, _ := errors.AsType[embed.Throttled](failed.error)
		pause := pauses.NextBackOff()
		if !failed.mayPass || pause == backoff.Stop || throttled.Wait > maxPause {
			return nil, failed.error
		}
		select {
		case <-time.After(max(pause, throttled.Wait)):
		case <-ctx.Done():
			return nil, errors.Join(failed.error, ctx.Err())
		}
	}
}

// httpClient is what every SDK sends through. It follows no redirect, which would take the key and the texts to another
// host, as its transport makes an error of any status but 200.
func (c *Client) httpClient() *http.Client { return &http.Client{Transport: transport{c}} }

type transport struct{ *Client }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if key := t.config.Key; t.api.keyHeader != "" {
		request.Header.Set(t.api.keyHeader, key)
	} else if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	var reply []byte
	response, err := t.network.RoundTrip(request)
	if err == nil {
		reply, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
		_ = response.Body.Close()
	}
	if err != nil {
		return nil, failure{fmt.Errorf("call %s: %w", request.URL.Host, err), true}
	}
	if response.StatusCode != http.StatusOK {
		return nil, judge(response, reply, fmt.Errorf("%s answered %s: %s", request.URL.Host, response.Status, t.quote(reply)))
	}
	response.Body = io.NopCloser(bytes.NewReader(reply))
	return response, nil
}

func judge(response *http.Response, reply []byte, err error) failure {
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity,
		status == http.StatusInternalServerError && badInput.Match(reply):
		return failure{fmt.Errorf("%w: %w", embed.ErrRefused, err), false}
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests, status >= 500:
		return failure{embed.Throttled{
			Cause: err, Wait: requestedPause(response.Header, reply), Busy: status < 500 || status == http.StatusServiceUnavailable,
			// OpenAI gives an empty account the same status, but no wait mends that.
			OverQuota: status == http.StatusTooManyRequests && !bytes.Contains(reply, []byte("insufficient_quota")),
		}, true}
	}
	return failure{err, false}
}

var (
	// llama.cpp and Ollama report a text past the model's context, or one that it fails on, as their own fault.
	badInput = regexp.MustCompile(`too large to process|exceeds the context length|unsupported value: NaN`)
	// Gemini asks for its pause in the body.
	retryDelay = regexp.MustCompile(`"retryDelay":\s*"([\d.]+s)"`)
)

func requestedPause(header http.Header, reply []byte) time.Duration {
	candidates := []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"}
	if match := retryDelay.FindSubmatch(reply); match != nil {
		candidates = append(candidates, string(match[1]))
	}
	for _, text := range candidates {
		if pause, err := time.ParseDuration(text); err == nil {
			return pause
		}
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return 0
}

// quote makes a provider's message fit for a log. Some repeat the key that they refuse.
func (c *Client) quote(reply []byte) string {
	message := strings.ToValidUTF8(string(reply), "")
	if c.config.Key != "" {
		message = strings.ReplaceAll(message, c.config.Key, scrub.Mask)
	}
	message = scrub.Secrets(clip.Head(message, 8*maxMessageBytes))
	return clip.Head(strings.Join(strings.Fields(message), " "), maxMessageBytes)
}
