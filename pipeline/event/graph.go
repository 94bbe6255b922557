package event

import "time"

// The states of a [GraphTask].
const (
	// StateWaiting is a task that is held back for its dependencies.
	StateWaiting = "waiting"
	// StateReady is a task that has its brief, or is about to, and no result yet.
	StateReady = "ready"
	// StateRunning is a task that an agent has claimed.
	StateRunning = "running"
	// StateRetrying is a task whose result is a failure that is not final.
	StateRetrying  = "retrying"
	StateSucceeded = "succeeded"
	StateFailed    = "failed"
	StateSkipped   = "skipped"
	// StateRejected is a task that got task.rejected in place of its brief.
	StateRejected = "rejected"
	// StateUnknown is a dependency of which the session has neither a task nor a result.
	StateUnknown = "unknown"
)

// GraphRequest is the body of brief.graph.
type GraphRequest struct {
	// After continues from an earlier reply's Next.
	After string `json:"after,omitempty"`
	// IDs keeps only those tasks.
	IDs []string `json:"ids,omitempty"`
}

// GraphReply answers a [GraphRequest] with one page of the session's tasks, in order of id.
type GraphReply struct {
	// Seq is the sequence up to which the reply takes the session's inputs into account.
	Seq   uint64      `json:"seq"`
	Tasks []GraphTask `json:"tasks"`
	// ForgetSeq is the sequence of the session's newest forget.
	ForgetSeq uint64 `json:"forget_seq,omitempty"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// GraphTask is a task id of a session: its newest publication, and how far it has come.
type GraphTask struct {
	ID string `json:"id"`
	// Subject is the start of the task's subject or description, with secrets redacted.
	Subject string `json:"subject,omitempty"`
	// State is waiting, ready, running, retrying, succeeded, failed, skipped, rejected or unknown.
	State string `json:"state"`
	// Attempt is the highest that the task or a result has had.
	Attempt   int      `json:"attempt,omitempty"`
	DependsOn []string `json:"depends_on,omitempty"`
	// Queue is set for a task that has no final result. Agent and Since say who holds a running one.
	Queue string    `json:"queue,omitempty"`
	Agent string    `json:"agent,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// WaitsFor lists the dependencies that hold a waiting task back, and Until is when its limit passes.
	WaitsFor []string  `json:"waits_for,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Blocked lists the dependencies whose final failure ended its wait.
	Blocked []string `json:"blocked,omitempty"`
	// Seq is the sequence of its task.created, and ReadySeq that of its task.ready while the stream keeps it.
	Seq      uint64 `json:"seq,omitempty"`
	ReadySeq uint64 `json:"ready_seq,omitempty"`
	// ResultSeq is the sequence of the result that counts, which may be an earlier attempt's.
	ResultSeq uint64 `json:"result_seq,omitempty"`
	// Forgotten says that only the result remains, as the task has been forgotten since.
	Forgotten bool `json:"forgotten,omitempty"`
}
