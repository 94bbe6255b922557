package event

import "time"

// SourceSync is the [Knowledge.Source] of the files that publisher sync looks after.
const SourceSync = "sync"

// SourceImport is the source of a task's definition that is stored as [Knowledge] of [KindTask], and gets no brief.
const SourceImport = "import"

// ListRequest is the body of brief.list.
type ListRequest struct {
	// Source lists only that program's documents, and without their details. Default: every document.
	Source string `json:"source,omitempty"`
	// After continues from an earlier reply's Next.
	After string `json:"after,omitempty"`
	// Limit bounds a page. With 0, the reply has only its counts. Default: 1,000, or with a Source, as many as fit a message.
	Limit *int `json:"limit,omitempty"`
	ListFilter
}

// ListFilter narrows a list as the [Options] of the same names narrow a search. IDs keeps only those ids.
type ListFilter struct {
	IDs         []string `json:"ids,omitempty"`
	Kinds       []string `json:"kinds,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	ExcludeTags []string `json:"exclude_tags,omitempty"`
	Since       Moment   `json:"since,omitempty"`
	Until       Moment   `json:"until,omitempty"`
}

// IsEmpty reports whether the filter lets every document through.
func (f ListFilter) IsEmpty() bool {
	return len(f.IDs)+len(f.Kinds)+len(f.Tags)+len(f.ExcludeTags) == 0 && f.Since == "" && f.Until == ""
}

// ListReply answers a [ListRequest] with one page, in order of kind and id. Next is empty on the last page.
type ListReply struct {
	Documents []Listed `json:"documents"`
	Next      string   `json:"next,omitempty"`
	// Counts has the number of documents of each kind, on all pages.
	Counts map[string]int `json:"counts,omitempty"`
}

// Listed is a document that a session holds.
type Listed struct {
	Key
	// Hash is that of its last part, and is empty while an earlier part is missing.
	Hash string `json:"hash,omitempty"`
	// Details is nil in the list of a source.
	*Details
}

// Details describes a listed document. One without a title has the start of its text instead.
type Details struct {
	Title        string    `json:"title,omitempty"`
	Seq          uint64    `json:"seq,omitempty"`
	Failed       bool      `json:"failed,omitempty"`
	Time         time.Time `json:"time,omitzero"`
	Tags         []string  `json:"tags,omitempty"`
	Pinned       bool      `json:"pinned,omitempty"`
	Expires      time.Time `json:"expires,omitzero"`
	SupersededBy []Key     `json:"superseded_by,omitempty"`
}
