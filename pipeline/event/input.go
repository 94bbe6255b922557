// Package event holds the JSON types that cross the wire, and their validation.
package event

import (
	"encoding/json"
	"strings"
	"time"
)

// Kinds of document. Tasks and results are indexed from their own events; the rest arrive as [Knowledge].
const (
	KindKnowledge  = "knowledge"
	KindContext    = "context"
	KindLearning   = "learning"
	KindMessage    = "message"
	KindSegment    = "segment"
	KindToolResult = "tool_result"
	KindCode       = "code"
	KindTask       = "task"
	KindResult     = "result"
)

// Input is an event that a publisher sends: a [Task], [Result], [Knowledge] or [Forget].
type Input interface{ isInput() }

func (Task) isInput()      {}
func (Result) isInput()    {}
func (Knowledge) isInput() {}
func (Forget) isInput()    {}

// WarningsOf lists the optional fields that decoding had to ignore in an input.
func WarningsOf(input Input) []Warning {
	switch input := input.(type) {
	case Task:
		return input.Warnings
	case Result:
		return input.Warnings
	case Knowledge:
		return input.Warnings
	}
	return nil
}

// Task is the body of task.created. It needs an ID, and a Subject or a Description.
type Task struct {
	ID          string `json:"id"`
	SessionID   string `json:"session_id,omitempty"`
	Subject     string `json:"subject,omitempty"`
	Description string `json:"description,omitempty"`
	// Role picks the prompt's role instruction. Default: worker.
	Role string `json:"role,omitempty"`
	// Context holds the caller's own documents, which are never cut.
	Context []ContextDocument `json:"context,omitempty"`
	// DependsOn names the tasks whose results the brief includes.
	DependsOn []string `json:"depends_on,omitempty"`
	// WaitForDependencies holds the task back until they have ended. Default: it does not wait.
	WaitForDependencies Wait `json:"wait_for_dependencies,omitzero"`
	// Attempt counts from 1, and 0 means 1. From 2 on, the brief includes the earlier failures.
	Attempt int `json:"attempt,omitempty"`
	// Queue is where agents claim it. Default: [DefaultQueue].
	Queue string `json:"queue,omitempty"`
	// MaxAttempts is how often a claimed task is tried before its failure is final. Default: the claim's.
	MaxAttempts int `json:"max_attempts,omitempty"`
	// Recent holds the latest conversation turns or tool output, which are mined for exact terms.
	Recent []string `json:"recent,omitempty"`
	// Scopes names shared sessions to search too. Each starts with "shared-".
	Scopes []string `json:"scopes,omitempty"`
	// Remember, when false, keeps the task's definition out of the index. Default: true.
	Remember *bool `json:"remember,omitempty"`
	// Tags are those of the task's definition, and of its results unless they have their own.
	Tags       []string `json:"tags,omitempty"`
	AutoSearch Options  `json:"auto_search,omitzero"`

	// Extra holds the fields that taskbrief does not know. They pass through untouched.
	Extra map[string]json.RawMessage `json:"-"`
	// Warnings lists the optional fields that decoding had to ignore.
	Warnings []Warning `json:"-"`
	// AsOf is the time by which documents expire, and from which ages count. A worker sets it to the task's time in the
	// stream. Default: now.
	AsOf time.Time `json:"-"`

	// body holds the fields of a decoded task as they were written. Copies share it, so it is never changed.
	body []member
}

// ContextDocument is a text that the caller supplies with a task.
type ContextDocument struct {
	Title   string `json:"title,omitempty"`
	Content string `json:"content"`
}

// Options tunes one search. An unset option takes the worker's default.
type Options struct {
	// Enabled, when false, turns off search and restore.
	Enabled *bool `json:"enabled,omitempty"`
	// MaxResults and MinScore beat Preset.
	MaxResults *int     `json:"max_results,omitempty"`
	MinScore   *float64 `json:"min_score,omitempty"`
	// Preset is default, high_precision or high_recall.
	Preset string `json:"preset,omitempty"`
	// TokenBudget bounds all that the worker adds to the context.
	TokenBudget *int     `json:"token_budget,omitempty"`
	Kinds       []string `json:"kinds,omitempty"`
	PathPrefix  string   `json:"path_prefix,omitempty"`
	// Tags keeps only documents with one of them, and ExcludeTags leaves out those with one. Case does not matter.
	Tags        []string `json:"tags,omitempty"`
	ExcludeTags []string `json:"exclude_tags,omitempty"`
	// Since and Until keep only documents of that time.
	Since Moment `json:"since,omitempty"`
	Until Moment `json:"until,omitempty"`
	// Exact, when false, turns off exact-term hits and the search of a task's Recent. Default: true.
	Exact *bool `json:"exact,omitempty"`
	// Exclude names documents that the agent already holds.
	Exclude []Key `json:"exclude,omitempty"`
	// Restore, unless nil, has the ids of the only segments that may be restored.
	Restore []string `json:"restore,omitzero"`
	// Explain adds the near misses, and the words that each hit matched.
	Explain *bool `json:"explain,omitempty"`
	// WhyNot names documents to add to the near misses, however far down they rank. It turns Explain on.
	WhyNot []Key `json:"why_not,omitempty"`
	// Sections adds the context's parts as data.
	Sections *bool `json:"sections,omitempty"`
}

// Key names a document within a session. In an exclusion, an empty Kind means every kind.
type Key struct {
	Kind string `json:"kind,omitempty"`
	ID   string `json:"id"`
}

// Result is the body of task.result.
type Result struct {
	TaskID    string `json:"task_id"`
	SessionID string `json:"session_id,omitempty"`
	// Status is any word; see [Result.Failed].
	Status string `json:"status,omitempty"`
	// Output and Error are text. Any other JSON value is read as its JSON text.
	Output string `json:"output,omitempty"`
	Error  string `json:"error,omitempty"`
	// Value is any JSON for programs. It is not indexed, redacted or shown to a model.
	Value json.RawMessage `json:"value,omitempty"`
	// Attempt is the attempt that ended. 0 means the highest that the task has had.
	Attempt int `json:"attempt,omitempty"`
	// Final, when false, marks a failure that will be tried again, so tasks go on waiting for this one. Default: true.
	Final *bool `json:"final,omitempty"`
	// Subject and Description default to the task's. With them, a finished task is stored without being briefed.
	Subject     string `json:"subject,omitempty"`
	Description string `json:"description,omitempty"`
	// Time is when the task ended. Default: when the result was stored.
	Time time.Time `json:"time,omitzero"`
	// Files holds the paths that the task changed.
	Files []string `json:"files,omitempty"`
	// Tags default to the task's.
	Tags []string `json:"tags,omitempty"`
	// Supersedes names the documents of the session that this one overrules. A key without a kind stands for every kind.
	Supersedes []Key `json:"supersedes,omitempty"`
	// Pinned puts the document in every brief.
	Pinned bool `json:"pinned,omitempty"`
	// Expires keeps the document from the tasks that are stored after it.
	Expires time.Time `json:"expires,omitzero"`

	// Warnings lists the optional fields that decoding had to ignore.
	Warnings []Warning `json:"-"`
}

// Knowledge is the body of task.knowledge. It replaces any earlier document of its Kind and ID.
type Knowledge struct {
	// ID is derived by the worker when it is empty.
	ID        string `json:"id,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	// Kind defaults to [KindKnowledge].
	Kind    string `json:"kind,omitempty"`
	Title   string `json:"title,omitempty"`
	Content string `json:"content,omitempty"`
	// Time is when it happened. Default: when it was stored.
	Time time.Time `json:"time,omitzero"`
	// Part, from 1, adds to the document instead of replacing it.
	Part int      `json:"part,omitempty"`
	Tags []string `json:"tags,omitempty"`
	// Supersedes names the documents of the session that this one overrules. A key without a kind stands for every kind.
	Supersedes []Key `json:"supersedes,omitempty"`
	// Pinned puts the document in every brief.
	Pinned bool `json:"pinned,omitempty"`
	// Expires keeps the document from the tasks that are stored after it.
	Expires time.Time `json:"expires,omitzero"`
	// Source names the program that looks after the document, and Hash the version. A [ListRequest] returns them.
	Source string `json:"source,omitempty"`
	Hash   string `json:"hash,omitempty"`

	// Thread and Role belong to a message.
	Thread string `json:"thread,omitempty"`
	Role   string `json:"role,omitempty"`
	// Messages and Summary belong to a segment.
	Messages []Message `json:"messages,omitempty"`
	Summary  string    `json:"summary,omitempty"`
	// Tool and TaskID belong to a tool result.
	Tool   string `json:"tool,omitempty"`
	TaskID string `json:"task_id,omitempty"`

	// Warnings lists the optional fields that decoding had to ignore.
	Warnings []Warning `json:"-"`
}

// Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

// Forget is the body of task.forget. It has an ID or All, never both.
type Forget struct {
	ID        string `json:"id,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	// Kind, when empty, means every kind with that ID.
	Kind string `json:"kind,omitempty"`
	All  bool   `json:"all,omitempty"`
	// Erase also removes the stored bytes.
	Erase bool `json:"erase,omitempty"`

	// unknown holds a decoded request's other fields for its report, each after a comma.
	unknown string
}

// Failed reports whether the task failed: it has a status that is no word for success, or an error and no status.
func (r Result) Failed() bool {
	switch strings.ToLower(strings.TrimSpace(r.Status)) {
	case "":
		return r.Error != ""
	case "success", "succeeded", "successful", "ok", "done", "complete", "completed", "passed":
		return false
	default:
		return true
	}
}
