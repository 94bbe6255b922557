package event

import (
	"encoding/json"
	"time"
)

// Ready is the body of task.ready: the task as it came, with its session and its brief.
type Ready struct {
	Task
	Brief Brief `json:"brief"`
}

// Brief is what the session knows about a task. Its lists are empty, never null.
type Brief struct {
	// Seq is the task's sequence in the stream. It is 0 in the reply to a query.
	Seq     uint64 `json:"seq"`
	Context string `json:"context"`
	// Prompt is the role instruction, the context and the task, ready for a model.
	Prompt   string   `json:"prompt"`
	Keywords []string `json:"keywords"`
	// Pinned lists the documents that every task is given.
	Pinned []Hit `json:"pinned"`
	// Hits lists what was discovered, best first.
	Hits []Hit `json:"hits"`
	// Places lists the declarations in which the work is likely to be, best first.
	Places []Place `json:"places"`
	// Restored lists the conversation segments that came back, and Notice announces them.
	Restored []Hit  `json:"restored"`
	Notice   string `json:"notice"`
	// Results lists the dependencies' results and the earlier attempts that the context holds.
	Results []Hit `json:"results,omitempty"`
	// Inputs has the value of each dependency whose result has one, by its id.
	Inputs map[string]json.RawMessage `json:"inputs,omitempty"`
	// Missing lists the dependencies that have no result yet.
	Missing []string `json:"missing"`
	// Unread lists the dependencies whose results a degraded brief could not look up. They may well have one.
	Unread []string `json:"unread,omitempty"`
	// Blocked lists the dependencies whose final failure ended the task's wait. It is present if the task asks to wait.
	Blocked []string `json:"blocked,omitzero"`
	// Omitted names the fields that were emptied to fit the server's payload limit.
	Omitted []string `json:"omitted"`
	// Tokens estimates what the worker added to the context.
	Tokens int `json:"tokens"`
	// Degraded says that a search failed or ran out of time, so the brief may lack something.
	Degraded bool      `json:"degraded"`
	Warnings []Warning `json:"warnings"`
	// Options holds the options that were in force, the worker's defaults included. It leaves out the task's exclusions,
	// and a MaxResults beside which code had places of its own. A brief without it has no Results either.
	Options *Options `json:"options,omitempty"`
	// Dropped is present with the explain option, and Sections with the sections option.
	Dropped  []Dropped `json:"dropped,omitzero"`
	Sections []Section `json:"sections,omitzero"`
}

// Hit is a document that was found.
type Hit struct {
	ID    string `json:"id"`
	Kind  string `json:"kind"`
	Title string `json:"title"`
	// Score says how likely the document is to help, from 0 to 1.
	Score float64 `json:"score"`
	// Via is keyword, semantic, hybrid, exact, link or pinned. In [Brief.Results] it is dependency or attempt.
	Via string `json:"via"`
	// Seq is the document's version: its [Document.Seq] at the time.
	Seq uint64 `json:"seq,omitempty"`
	// Failed marks the result of a task that failed.
	Failed bool `json:"failed,omitempty"`
	// Agent is set for a task that is running, and names who holds it.
	Agent string `json:"agent,omitempty"`
	// Time is the document's.
	Time time.Time `json:"time,omitzero"`
	// Files holds the first of the paths that a result's task changed.
	Files []string `json:"files,omitempty"`
	// Supersedes names the documents that this one has overruled.
	Supersedes []string `json:"supersedes,omitempty"`
	// Turns names the other messages that are shown around a message.
	Turns []string `json:"turns,omitempty"`
	// Path, StartLine and EndLine place a chunk of code.
	Path      string `json:"path,omitempty"`
	StartLine int    `json:"start_line,omitempty"`
	EndLine   int    `json:"end_line,omitempty"`
	// Name is that of the declaration which the code is. Truncated says that it is only a part of that.
	Name      string `json:"name,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	// Scope is the shared session that holds the document, if the task's own does not.
	Scope string `json:"scope,omitempty"`
	// Snippet is present in the reply to a search.
	Snippet string `json:"snippet,omitempty"`
	// Points is present in the reply to a learnings query.
	Points int `json:"points,omitempty"`
	// Matched lists the task's words that the document holds. It is present with the explain option.
	Matched []string `json:"matched,omitempty"`
	// Signals says how the score came about. It is present with the explain option.
	Signals []Signal `json:"signals,omitempty"`
}

// Place is a declaration in a source file.
type Place struct {
	Path string `json:"path"`
	// Name is the first words of lines that declare nothing. Parent is the type or the function that holds it, if one does.
	Name      string `json:"name"`
	Parent    string `json:"parent,omitempty"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	// Score says how likely the task is to need it, from 0 to 1.
	Score float64 `json:"score"`
	// Scope is the shared session that holds the file, if the task's own does not.
	Scope string `json:"scope,omitempty"`
}

// File returns the place as a hit on its file.
func (p Place) File() Hit { return Hit{Kind: KindCode, ID: p.Path, Score: p.Score, Scope: p.Scope} }

// Signal is one feature of the ranking model. Names and scales may change whenever the model is fitted again.
type Signal struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Effect is what it adds to the score's log-odds, compared with a typical hit.
	Effect float64 `json:"effect"`
}

// Dropped is a near miss.
type Dropped struct {
	Hit
	Reason string `json:"reason"`
}

// Section is one part of a brief's context, as data.
type Section struct {
	Type      string    `json:"type"`
	ID        string    `json:"id"`
	Text      string    `json:"text"`
	Truncated bool      `json:"truncated"`
	Messages  []Message `json:"messages,omitempty"`
}

// Warning is something that went wrong without stopping the task.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Rejected is the body of task.rejected. Subject, Stream and Seq locate the input.
type Rejected struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Subject string `json:"subject"`
	Stream  string `json:"stream"`
	Seq     uint64 `json:"seq"`
	ID      string `json:"id,omitempty"`
}

// Forgotten is the body of task.forgotten: the request, once it is complete.
type Forgotten struct {
	Forget
	// Seq is the request's sequence in the stream.
	Seq uint64 `json:"seq"`
	// Briefed lists the tasks whose retained briefs held the document.
	Briefed []string `json:"briefed"`
	// BriefedOmitted counts the tasks left out of Briefed to fit the server's payload limit.
	BriefedOmitted int `json:"briefed_omitted,omitempty"`
	// Erased counts the events whose bytes were removed, and NotErased says what remains and why.
	Erased    int       `json:"erased,omitempty"`
	NotErased []Warning `json:"not_erased,omitempty"`
}
