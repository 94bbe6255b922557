// Package limit recognises a usage limit in what a coding tool or a model's API reports, and reads when it ends.
package limit

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

// Error says that an account has reached a usage limit, which is no fault of the task's.
type Error struct {
	Message string
	// Ends is zero if the report does not say.
	Ends time.Time
}

func (e *Error) Error() string { return e.Message }

// toolMessage matches how the tools' own messages start. A text that only mentions a limit does not match.
var toolMessage = regexp.MustCompile(`^(` + strings.Join([]string{
	// Claude Code and Codex, on a subscription.
	`You(['’]ve| have)? (hit|reached) your [\w '’-]{0,40}(limit|cap)\b`,
	`(You['’]re|Your \w+ is) out of [\w ]{0,20}(usage|credits)\b`,
	// Claude Code.
	`Claude (AI )?usage limit reached`,
	`[\w -]{1,20} limit reached [·∙] resets `,
	`API Error:? (Request rejected \(429\)|\(?429 \{|Rate limit reached|400 .*` + spendLimit + `)`,
	// Codex.
	`Quota exceeded\. Check your plan`,
	`(exceeded retry limit, last status:|unexpected status) 429\b`,
	`(stream disconnected before completion|rate limit exceeded): Rate limit `,
	// Gemini CLI.
	`Error when talking to Gemini API.* (Terminal|Retryable)QuotaError: `,
}, "|") + `)`)

// spendLimit is Anthropic's limit that comes with the status 400.
const spendLimit = `reached your specified [\w ]*usage limits`

var (
	spendRefusal = regexp.MustCompile(`"message": ?"You have ` + spendLimit)
	// streamError is for a limit that is met after the reply has begun.
	streamError = regexp.MustCompile(`\b(rate_limit_(error|exceeded)|insufficient_quota|usage_limit_reached)\b`)
	// oversized comes with the status 429, but waiting does not help: one request is larger than the limit for a minute.
	oversized = regexp.MustCompile(`(?i)request too large`)
)

// IsToolMessage reports whether a text starts as a coding tool's message about a limit does.
func IsToolMessage(text string) bool { return toolMessage.MatchString(text) }

// IsOversized reports whether an API's refusal says that the request is larger than a limit ever allows.
func IsOversized(refusal string) bool { return oversized.MatchString(refusal) }

// IsRefusal reports whether an API's status and error stand for a limit.
func IsRefusal(status int, refusal string) bool {
	switch status {
	case http.StatusTooManyRequests:
		return !IsOversized(refusal)
	case http.StatusOK:
		return streamError.MatchString(refusal) && !IsOversized(refusal)
	}
	return spendRefusal.MatchString(refusal) // any other may quote the task
}
