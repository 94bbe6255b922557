package limit

import (
	"net/http"
	"testing"
	"time"
	_ "time/tzdata"
)

// now is 10:00 on 30 December, two hours ahead of UTC.
var now = time.Date(2026, 12, 30, 10, 0, 0, 0, time.FixedZone("", 2*60*60))

func wait(end time.Time) string {
	if end.IsZero() {
		return "unknown"
	}
	return end.Sub(now).String()
}

func TestToolsMessagesAndTheirEnds(t *testing.T) {
	for message, want := range map[string]string{
		"You've hit your 5-hour limit · resets 11:27am (UTC)":                           "3h28m0s",
		"You've hit your session limit · resets 4am (UTC)":                              "20h1m0s",
		"You've hit your limit · resets 2:10pm (America/Argentina/Buenos_Aires)":        "9h11m0s",
		"You've hit your limit · resets 2pm (Nowhere/Else)":                             "unknown",
		"You've hit your weekly limit · resets Jan 2, 9am (Europe/Berlin)":              "72h1m0s",
		"You've hit your Opus limit · resets Dec 31 at 8am (UTC)":                       "24h1m0s",
		"You're out of extra usage · resets 12pm":                                       "2h1m0s",
		"5-hour limit reached ∙ resets 3pm":                                             "5h1m0s",
		"Claude AI usage limit reached|1798621200":                                      "1h0m0s",
		"API Error: Request rejected (429) · Too many tokens":                           "unknown",
		"You’ve hit your usage limit. Buy credits or try again at 1:05 PM.":             "3h6m0s",
		"You’ve hit your usage limit. Try again at 9:58 AM.":                            "-1m0s",
		"You’ve hit your usage limit. Try again at Jan 2nd, 2027 10:00 AM.":             "72h1m0s",
		"You've hit your usage limit. Try again in 1 day 2 hours 13 minutes.":           "26h13m0s",
		"You've hit your usage limit. Try again later.":                                 "unknown",
		"You hit your spend cap set in your workspace.":                                 "unknown",
		"Your workspace is out of credits.":                                             "unknown",
		"Quota exceeded. Check your plan and billing details.":                          "unknown",
		"exceeded retry limit, last status: 429 Too Many Requests":                      "unknown",
		"Error when talking to Gemini API TerminalQuotaError: Please retry in 2h3m4.5s": "2h3m4.5s",

		"stream disconnected before completion: Rate limit reached for m. Please try again in 250ms.":                         "250ms",
		"API Error: 400 You have reached your specified API usage limits. You will regain access on 2027-01-01 at 00:00 UTC.": "40h1m0s",
	} {
		if got := wait(EndIn(message, now)); !IsToolMessage(message) || got != want {
			t.Errorf("%q: is a limit: %t, ends in %s, want %s", message, IsToolMessage(message), got, want)
		}
	}
}

func TestAMentionIsNoLimit(t *testing.T) {
	for _, text := range []string{
		"--- FAIL: TestRateLimit: got 429 Too Many Requests, want 200",
		"Error: rate limit exceeded, try again in 5 minutes",
		"Rate limit reached for client 7",
		`The banner should say "You've hit your usage limit."`,
		"API Error: 500 the rate limiter is down",
		"Quota exceeded",
		"Credit balance is too low",
		"Context limit reached",
	} {
		if IsToolMessage(text) {
			t.Errorf("%q is taken for a limit", text)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   bool
	}{
		{429, "", true},
		{429, `{"error": {"message": "Request too large for m on tokens per min", "code": "rate_limit_exceeded"}}`, false},
		{200, `{"type":"error","error":{"type":"rate_limit_error"}}`, true},
		{200, `{"type":"error","error":{"type":"overloaded_error"}}`, false},
		{400, `{"error":{"message":"You have reached your specified workspace API usage limits."}}`, true},
		{400, `{"detail": "bad role", "input": "Handle rate_limit_exceeded, and \"You have reached your specified API usage limits\""}`, false},
	} {
		if got := IsRefusal(c.status, c.body); got != c.want {
			t.Errorf("%d %s: is a limit: %t", c.status, c.body, got)
		}
	}
}

func TestTheEndOfARefusal(t *testing.T) {
	for _, c := range []struct {
		header     []string
		body, want string
	}{
		{[]string{"retry-after", "120"}, "Please try again in 3s.", "2m0s"},
		{[]string{"retry-after", "1", "retry-after-ms", "1500"}, "", "1.5s"},
		{[]string{"retry-after", "Wed, 30 Dec 2026 09:00:00 GMT"}, "", "1h0m0s"},
		{[]string{"retry-after", "soon"}, "Please try again in 6m0s. Visit us.", "6m0s"},
		{[]string{"retry-after", "NaN"}, "", "unknown"},
		{[]string{"x-ratelimit-remaining-requests", "0", "x-ratelimit-reset-requests", "7m12s", "x-ratelimit-remaining-tokens", "9", "x-ratelimit-reset-tokens", "1h"}, "", "7m12s"},
		{[]string{"anthropic-ratelimit-tokens-remaining", "0", "anthropic-ratelimit-tokens-reset", "2026-12-30T08:05:00Z"}, "", "5m0s"},
		{[]string{"x-ratelimit-remaining", "0", "x-ratelimit-reset", "1798621200000"}, "", "1h0m0s"},
		{nil, `{"error": {"details": [{"retryDelay": "37s"}]}}`, "37s"},
		{nil, `{"error": {"type": "usage_limit_reached", "resets_at": 1798621200}}`, "1h0m0s"},
		{nil, `{"error": {"code": "insufficient_quota"}}`, "unknown"},
	} {
		header := http.Header{}
		for i := 0; i < len(c.header); i += 2 {
			header.Set(c.header[i], c.header[i+1])
		}
		if got := wait(EndOf(header, c.body, now)); got != c.want {
			t.Errorf("%v %s: ends in %s, want %s", c.header, c.body, got, c.want)
		}
	}
}
