package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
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

var httpClient = &http.Client{
	Timeout:   requestTimeout,
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute},
	// A redirect would take the key and the texts to another host.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post sends JSON, and tries again after a failure that may pass.
func (c *Client) post(ctx context.Context, path string, request any) ([]byte, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	pauses := backoff.WithMaxRetries(backoff.NewExponentialBackOff(backoff.WithInitialInterval(c.firstPause), backoff.WithMultiplier(3)), maxRetries)
	for {
		reply, passing, err := c.try(ctx, path, body)
		throttled, _ := errors.AsType[embed.Throttled](err)
		pause := pauses.NextBackOff()
		if !passing || pause == backoff.Stop || throttled.Wait > maxPause {
			return reply, err
		}
		select {
		case <-time.After(max(pause, throttled.Wait)):
		case <-ctx.Done():
			return nil, errors.Join(err, ctx.Err())
		}
	}
}

func (c *Client) try(ctx context.Context, path string, body []byte) (reply []byte, passing bool, err error) {
	address := c.base
	if !strings.HasSuffix(address.Path, "/"+path) { // people give the base, or the whole address
		address = address.JoinPath(path)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, false, err
	}
	request.Header.Set("Content-Type", "application/json")
	if err := c.authorize(request, body); err != nil {
		return nil, false, err
	}
	response, err := httpClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		reply, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // its query may hold a key
	}
	if err != nil {
		return nil, ctx.Err() == nil, fmt.Errorf("call %s: %w", c.base.Host, err)
	}

	status := response.StatusCode
	if status == http.StatusOK {
		return reply, false, nil
	}
	err = fmt.Errorf("%s answered %s: %s", c.base.Host, response.Status, c.quote(reply))
	switch {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity,
		status == http.StatusInternalServerError && badInput.Match(reply):
		return nil, false, fmt.Errorf("%w: %w", embed.ErrRefused, err)
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests, status >= 500:
		busy := status < 500 || status == http.StatusServiceUnavailable
		return nil, true, embed.Throttled{Cause: err, Wait: requestedPause(response.Header, reply), Busy: busy}
	}
	return nil, false, err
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
	message := string(reply)
	if c.config.Key != "" {
		message = strings.ReplaceAll(message, c.config.Key, scrub.Mask)
	}
	message = scrub.Secrets(cut(message, 8*maxMessageBytes))
	return cut(strings.Join(strings.Fields(message), " "), maxMessageBytes)
}
