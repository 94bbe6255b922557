package event

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/duration"
)

const (
	maxAgentBytes = 128
	maxQueues     = 32
	// longestDelay bounds a release, so that a slip of the unit does not hide a task for years.
	longestDelay = 31 * 24 * time.Hour
)

var (
	claimFields  = []string{"agent", "queues", "session", "sessions", "max_attempts", "wait", "only_new"}
	claimNames   = newVocabulary(claimFields...)
	onClaimNames = newVocabulary("claim", "delay")
)

// DecodeClaimRequest reads the body of brief.claim. It refuses an unknown field: to ignore "queue" or "session_id" would
// hand out a task that was not asked for. Queues is never empty in what it returns.
func DecodeClaimRequest(data []byte) (ClaimRequest, error) {
	o, malformed := readRequest(data, claimNames)
	if i := slices.IndexFunc(o.members, func(m member) bool { return m.name == "" }); i >= 0 {
		unknown := errors.New("is not a field of a claim: use " + strings.Join(claimFields, ", "))
		o.problems = append(o.problems, problem{excerpt(o.members[i].key.literal()), unknown})
	}
	request := ClaimRequest{
		Agent:       read(&o, "agent", parseAgent),
		Queues:      read(&o, "queues", parseQueues),
		Session:     read(&o, "session", parseSession),
		Sessions:    read(&o, "sessions", parseSessions),
		MaxAttempts: read(&o, "max_attempts", value.count),
		Wait:        read(&o, "wait", durationUpTo(MaxClaimWait)),
		OnlyNew:     read(&o, "only_new", value.boolean),
	}
	if len(request.Queues) == 0 {
		request.Queues = []string{DefaultQueue}
	}
	return request, firstError("", "", malformed, o.refusal(), missing(request.Agent == "", "agent is missing: name who takes the task"))
}

// DecodeReleaseRequest reads the body of brief.release. It also finds the claim in that of brief.heartbeat and brief.result.
func DecodeReleaseRequest(data []byte) (ReleaseRequest, error) {
	o, malformed := readRequest(data, onClaimNames)
	request := ReleaseRequest{Claim: read(&o, "claim", value.word), Delay: read(&o, "delay", durationUpTo(longestDelay))}
	return request, firstError("", "", malformed, o.refusal(), missing(request.Claim == "", "claim is missing: send the token that came with the task"))
}

// DecodeClaimResult reads the body of brief.result as the result of an attempt. It refuses one that names another task.
func DecodeClaimResult(data []byte, taskID string, attempt int) (Result, error) {
	result, err := Decoder{}.resultOf(data, taskID)
	if err == nil && result.TaskID != taskID {
		return Result{}, &Error{Code: codeInvalidField, Message: "task_id is not that of the claim's task: leave it out"}
	}
	result.Attempt = attempt
	return result, err
}

// EncodeClaimResult returns the task.result for a body that [DecodeClaimResult] has read. It has the task, the attempt and the
// finality of result, and no token. All else stays as it was sent, for those who read results with a consumer of their own.
func EncodeClaimResult(data []byte, result Result) ([]byte, error) {
	o, _ := Decoder{}.readInput(data, resultNames, resultEssentials...)
	body := fmt.Appendf(nil, `{"task_id":%s,"attempt":%d`, quote(result.TaskID), result.Attempt)
	if !result.IsFinal() {
		body = append(body, `,"final":false`...)
	}
	for _, m := range o.members {
		isReplaced := slices.Contains([]string{"task_id", "id", "attempt", "final"}, m.name)
		if !isReplaced && !isSpecVersion(m) && onClaimNames.find(m.key) != "claim" {
			body = m.appendTo(body)
		}
	}
	body = append(body, '}')
	_, err := DecodeResult(body) // it may have more fields now than a body may
	return body, err
}

// appendTo adds a member to an object that has one already.
func (m member) appendTo(object []byte) []byte {
	return fmt.Appendf(object, ",%s:%s", []byte(m.key), []byte(m.value))
}

// WithClaim returns the body of a call on a claim, which may be empty, with its token.
func WithClaim(data []byte, token string) ([]byte, error) {
	o, malformed := readRequest(data, onClaimNames)
	if malformed != nil {
		return nil, malformed
	}
	body := append([]byte(`{"claim":`), quote(token)...)
	for _, m := range o.members {
		if m.name != "claim" {
			body = m.appendTo(body)
		}
	}
	return append(body, '}'), nil
}

func parseAgent(v value) (string, error) {
	name, err := v.word()
	if len(name) > maxAgentBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return "", v.instead(fmt.Sprintf("a name on one line, of up to %d bytes", maxAgentBytes))
	}
	return name, err
}

func parseQueue(v value) (string, error) {
	name, err := v.word()
	if err == nil && subject.CheckSession(name) != nil {
		return "", v.instead("a name of up to 128 bytes, without dots, wildcards or spaces")
	}
	return name, err
}

func parseQueues(v value) ([]string, error) {
	queues, err := commaListOf(parseQueue)(v)
	queues = lists.Distinct(queues)
	if len(queues) > maxQueues {
		return nil, fmt.Errorf("names %d queues: use at most %d", len(queues), maxQueues)
	}
	return queues, err
}

func parseSession(v value) (string, error) {
	id, err := v.session()
	if err == nil && subject.CheckSession(id) != nil {
		return "", v.instead("a session id of up to 128 bytes, without dots, wildcards or spaces")
	}
	return id, err
}

// parseSessions refuses an empty list, which would otherwise mean any session.
func parseSessions(v value) ([]string, error) {
	patterns, err := listOf(parsePattern)(v)
	if err == nil && (len(patterns) == 0 || len(patterns) > subject.MaxPatterns) {
		return nil, fmt.Errorf("names %d sessions: use from 1 to %d", len(patterns), subject.MaxPatterns)
	}
	return patterns, err
}

func parsePattern(v value) (string, error) {
	pattern, err := v.session()
	if err == nil && subject.CheckPattern(pattern) != nil {
		return "", v.instead("a session id, or the start of ids with a * after it")
	}
	return pattern, err
}

func (v value) duration() (Duration, error) {
	length, ok := duration.Parse(v.literal())
	if seconds, isNumber := v.numberUpTo(math.MaxInt32); isNumber {
		length, ok = time.Duration(seconds*float64(time.Second)), true
	}
	if !ok {
		return 0, v.instead(`a length of time such as "10s", or a number of seconds`)
	}
	return Duration(length), nil
}

func durationUpTo(longest time.Duration) func(value) (Duration, error) {
	return func(v value) (Duration, error) {
		length, err := v.duration()
		if time.Duration(length) > longest {
			return 0, v.instead("at most " + longest.String())
		}
		return length, err
	}
}

// json returns a value as it was written. Unlike in other fields, "" is a value.
func (o *object) json(name string) []byte {
	if m := o.pick(name); m != nil && string(m.value) != "null" {
		return slices.Clone([]byte(m.value))
	}
	return nil
}
