package event

// SourceSync is the [Knowledge.Source] of the files that publisher sync looks after.
const SourceSync = "sync"

// ListRequest is the body of brief.list.
type ListRequest struct {
	// Source names whose documents to list.
	Source string `json:"source"`
	// After continues from an earlier reply's Next.
	After string `json:"after,omitempty"`
}

// ListReply answers a [ListRequest] with one page, in order of kind and id. Next is empty on the last page.
type ListReply struct {
	Documents []Listed `json:"documents"`
	Next      string   `json:"next,omitempty"`
}

// Listed is a document that a session holds.
type Listed struct {
	Key
	// Hash is that of its last part, and is empty while an earlier part is missing.
	Hash string `json:"hash,omitempty"`
}

var listNames = newVocabulary("source", "after")

// DecodeListRequest reads the body of brief.list.
func DecodeListRequest(data []byte) (ListRequest, error) {
	o, malformed := readBody(data, listNames)
	request := ListRequest{Source: read(&o, "source", value.word), After: read(&o, "after", value.text)}
	err := firstError("", "", malformed, o.refusal(),
		missing(request.Source == "", `source is missing: say whose documents to list, such as "sync"`))
	if err != nil {
		return ListRequest{}, err
	}
	return request, nil
}

// label reads a source or a hash. Publishers have their own uses for these names, so another value is ignored.
func (v value) label() (string, error) {
	const maxLabelBytes = 128
	if label, _ := v.word(); len(label) <= maxLabelBytes {
		return label, nil
	}
	return "", nil
}
