package event

import (
	"encoding/json"
	"time"
)

// DefaultQueue is the queue of a task that names none.
const DefaultQueue = "default"

// The codes with which a worker refuses a call on a claim.
const (
	// CodeCancelled says that the task has been cancelled, so its work should stop.
	CodeCancelled = "cancelled"
	// CodeLost says that the claim no longer holds its task, which may be running elsewhere.
	CodeLost = "lost"
	// CodeInvalidClaim says that the token is not one that a worker could have given.
	CodeInvalidClaim = "invalid_claim"
)

// MaxClaimWait is the longest that a claim may wait for a task.
const MaxClaimWait = 30 * time.Second

// Duration is a length of time. On the wire it is a text such as "30s", or a number of seconds.
type Duration time.Duration

// MarshalJSON writes it as a text.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads either form.
func (d *Duration) UnmarshalJSON(data []byte) (err error) {
	*d, err = value(data).duration()
	return err
}

// ClaimRequest is the body of brief.claim.
type ClaimRequest struct {
	// Agent names who asks. Briefs, the graph and the status show it. Required.
	Agent string `json:"agent"`
	// Queues are tried in order. Default: [DefaultQueue].
	Queues []string `json:"queues,omitempty"`
	// Session is the one session to take a task from. Default: any.
	Session string `json:"session,omitempty"`
	// Sessions limits the sessions that a task is taken from, and the scopes that its brief searches. Each is an id, or the
	// start of ids with a * after it. Default: no limit.
	Sessions []string `json:"sessions,omitempty"`
	// MaxAttempts applies to a task that sets none. Default: 1.
	MaxAttempts int `json:"max_attempts,omitempty"`
	// Wait is how long to wait for a task, up to [MaxClaimWait]. Default: not at all.
	Wait Duration `json:"wait,omitempty"`
	// OnlyNew makes a queue that does not exist yet pass over the tasks that are ready already. With Session, the queue
	// keeps them for other agents, and is new until its first claim in that session.
	OnlyNew bool `json:"only_new,omitempty"`
}

// Claim answers a [ClaimRequest]. It is empty if there was no task.
type Claim struct {
	// Claim is the token for the calls on it. It is safe in a URL.
	Claim string `json:"claim,omitempty"`
	// LeaseSeconds is how long the claim holds without a heartbeat.
	LeaseSeconds float64 `json:"lease_seconds,omitempty"`
	// Traceparent is the task's W3C trace context, if it has one.
	Traceparent string `json:"traceparent,omitempty"`
	// Headers holds the task's own, each with its values.
	Headers map[string][]string `json:"headers,omitempty"`
	// Task has a brief that was made for this claim.
	Task *Ready `json:"task,omitempty"`
}

// HeartbeatRequest is the body of brief.heartbeat.
type HeartbeatRequest struct {
	Claim string `json:"claim"`
}

// HeartbeatReply says how long the claim now holds.
type HeartbeatReply struct {
	LeaseSeconds float64 `json:"lease_seconds"`
}

// ReleaseRequest is the body of brief.release.
type ReleaseRequest struct {
	Claim string `json:"claim"`
	// Delay is how long the task is not handed out again.
	Delay Duration `json:"delay,omitempty"`
}

// ResultReply answers brief.result, whose body is a [Result] with "claim" in place of its task and attempt.
type ResultReply struct {
	// Seq is the stored result's sequence.
	Seq uint64 `json:"seq"`
	// Final is false for a failure that will be tried again.
	Final bool `json:"final"`
	// Warnings lists the optional fields that were ignored.
	Warnings []Warning `json:"warnings,omitempty"`
}

// The types of a [ClaimEvent].
const (
	// Claimed says that an agent holds a task.
	Claimed = "claimed"
	// Released and Expired say that it gave the task back, or that its lease ended.
	Released = "released"
	Expired  = "expired"
	// Joined says that the first agent to take only this session's tasks from a queue wants only new ones.
	Joined = "joined"
	// Kept says how tasks stand, before results that show it are erased.
	Kept = "kept"
)

// ClaimEvent is the body of task.claim. Only workers publish it.
type ClaimEvent struct {
	// Type is claimed, released, expired, joined or kept.
	Type   string `json:"type"`
	TaskID string `json:"task_id,omitempty"`
	// TaskSeq is the sequence of the task.created that is claimed.
	TaskSeq uint64 `json:"task_seq,omitempty"`
	// After is the sequence of the task's claim before this one. Of two claims after the same, the first holds.
	After uint64 `json:"after,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Proof is a hash of the secret in the claim's token.
	Proof       string   `json:"proof,omitempty"`
	Lease       Duration `json:"lease,omitempty"`
	MaxAttempts int      `json:"max_attempts,omitempty"`
	// Documents lists what the claim's brief quotes, without its text.
	Documents []Quoted `json:"documents,omitempty"`
	// Degraded is the brief's.
	Degraded bool `json:"degraded,omitempty"`
	// Claim is the sequence of the claim that is released, or has expired.
	Claim uint64 `json:"claim,omitempty"`
	// Delay is how long a released task is held back. In a claim, it is how long the next attempt is, should this one fail.
	Delay Duration `json:"delay,omitempty"`
	// Queue is the one that is joined, and Back how long before that a task may have become ready, and count as new.
	Queue string   `json:"queue,omitempty"`
	Back  Duration `json:"back,omitempty"`
	// Undelivered marks the release of a claim whose reply reached nobody.
	Undelivered bool      `json:"undelivered,omitempty"`
	Runs        []KeptRun `json:"runs,omitempty"`
}

// Quoted is a document that a brief gave its agent.
type Quoted struct {
	Key
	// Scope is the shared session that holds it, if the task's own does not.
	Scope string `json:"scope,omitempty"`
	// Place is hit, place (a file that is named but not quoted), pinned, restored, dependency or previous attempt.
	Place string  `json:"place"`
	Score float64 `json:"score,omitempty"`
	// Seq is the document's version.
	Seq uint64 `json:"seq,omitempty"`
}

// KeptRun is how a task's newest publication stands.
type KeptRun struct {
	TaskID  string `json:"task_id"`
	TaskSeq uint64 `json:"task_seq"`
	// Ended says that it has had its final result.
	Ended bool `json:"ended,omitempty"`
	// Wait says how its wait ended, if it has.
	Wait string `json:"wait,omitempty"`
}

// QueueStatus describes a queue.
type QueueStatus struct {
	Name string `json:"name"`
	// Ready counts the tasks that a claim would get now, and Oldest is since when the first of them has been there.
	Ready  uint64    `json:"ready"`
	Oldest time.Time `json:"oldest,omitzero"`
	// Delayed counts those that are held back after a release or before a retry, and Waiting those that wait for dependencies.
	Delayed uint64 `json:"delayed"`
	Waiting uint64 `json:"waiting"`
	Running uint64 `json:"running"`
	// Outcomes counts, since the running workers started: claimed, succeeded, retried, failed, skipped, released, expired and cancelled.
	Outcomes map[string]uint64 `json:"outcomes,omitempty"`
}

// RunningTask is a task that an agent holds.
type RunningTask struct {
	SessionID string    `json:"session_id"`
	ID        string    `json:"id"`
	Queue     string    `json:"queue"`
	Agent     string    `json:"agent"`
	Since     time.Time `json:"since"`
}
