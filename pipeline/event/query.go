package event

import (
	"encoding/json"
	"time"
)

// SearchRequest is the body of brief.search.
type SearchRequest struct {
	Query  string   `json:"query"`
	Scopes []string `json:"scopes,omitempty"`
	Options

	// Warnings lists the optional fields that decoding had to ignore.
	Warnings []Warning `json:"-"`
}

// SearchReply answers a [SearchRequest]. Each hit has a snippet.
type SearchReply struct {
	Hits     []Hit     `json:"hits"`
	Dropped  []Dropped `json:"dropped,omitzero"`
	Degraded bool      `json:"degraded"`
	Warnings []Warning `json:"warnings"`
}

// GetRequest is the body of brief.get.
type GetRequest struct {
	// Kind defaults to [KindKnowledge].
	Kind string `json:"kind,omitempty"`
	ID   string `json:"id"`
	// Part, from 1, picks a part of a document that is too large for one reply.
	Part int `json:"part,omitempty"`
}

// Document is a document as the index holds it, with secrets redacted. It answers a [GetRequest].
type Document struct {
	Knowledge
	// Seq is the sequence of the last event that changed it.
	Seq uint64 `json:"seq"`
	// Parts is set when the content did not fit one reply; Part then says which one this is.
	Parts int `json:"parts,omitempty"`
	// SupersededBy names the documents that briefs give in its place.
	SupersededBy []Key `json:"superseded_by,omitempty"`
	// The rest describes a result. Its Title and Description are its task's, unless it came with its own.
	Description string   `json:"description,omitempty"`
	Files       []string `json:"files,omitempty"`
	Status      string   `json:"status,omitempty"`
	Failed      bool     `json:"failed,omitempty"`
	Attempt     int      `json:"attempt,omitempty"`
	// Value comes with the last part of a large result.
	Value json.RawMessage `json:"value,omitempty"`
}

// LearningsRequest is the body of brief.learnings.
type LearningsRequest struct {
	Keywords []string `json:"keywords"`
	Scopes   []string `json:"scopes,omitempty"`

	// Warnings lists the optional fields that decoding had to ignore.
	Warnings []Warning `json:"-"`
}

// LearningsReply answers a [LearningsRequest]. Text is for a model to read, and each hit has points.
type LearningsReply struct {
	Text     string    `json:"text"`
	Hits     []Hit     `json:"hits"`
	Warnings []Warning `json:"warnings"`
}

// StatusRequest is the body of brief.status.
type StatusRequest struct {
	// After continues from an earlier reply's Next.
	After string `json:"after,omitempty"`
	// Limit is the number of sessions a page. Default: 100; at most 1,000.
	Limit int `json:"limit,omitempty"`
}

// Status answers a [StatusRequest].
type Status struct {
	Workers []WorkerStatus `json:"workers"`
	// Backlog counts the stored inputs that no worker has finished yet.
	Backlog uint64 `json:"backlog"`
	// Waiting counts the tasks that wait for their dependencies.
	Waiting uint64 `json:"waiting"`
	// Queues lists the queues of the live shards, by name, and Running the tasks that have been held longest, up to 200.
	Queues  []QueueStatus `json:"queues"`
	Running []RunningTask `json:"running"`
	// Sessions is one page, in order of id. Next is empty on the last page.
	Sessions []SessionStatus `json:"sessions"`
	Next     string          `json:"next,omitempty"`
}

// WorkerStatus describes a running worker.
type WorkerStatus struct {
	ID          string    `json:"id"`
	Version     string    `json:"version"`
	Shard       string    `json:"shard"`
	Started     time.Time `json:"started"`
	Ready       bool      `json:"ready"`
	OpenIndexes int       `json:"open_indexes"`
}

// SessionStatus counts the documents that a session holds. Knowledge counts every kind but tasks and results.
type SessionStatus struct {
	ID        string `json:"id"`
	Tasks     uint64 `json:"tasks"`
	Results   uint64 `json:"results"`
	Knowledge uint64 `json:"knowledge"`
	// Approximate says that the session could not be read in time, so its stored events were counted instead.
	Approximate bool `json:"approximate,omitempty"`
	// Waiting counts those of its tasks that wait for their dependencies.
	Waiting uint64 `json:"waiting"`
}
