package event

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
)

var (
	searchNames    = newVocabulary(append([]string{"query", "scopes", "session_id"}, optionList...)...)
	getNames       = newVocabulary("kind", "id", "part")
	learningsNames = newVocabulary("keywords", "scopes")
	listNames      = newVocabulary("source", "after", "limit", "ids", "kinds", "tags", "exclude_tags", "since", "until")
	graphNames     = newVocabulary("after", "ids")
	statusNames    = newVocabulary("after", "limit")
)

// readRequest splits the body of a query. An empty body is a request without fields.
func readRequest(data []byte, known vocabulary) (object, *Error) {
	data = bytes.TrimSpace(asUTF8(data))
	if len(data) == 0 || string(data) == "null" {
		return object{}, nil
	}
	return readObject(data, known)
}

// DecodeSearchRequest reads the body of brief.search. An unusable option becomes one of its Warnings.
func DecodeSearchRequest(data []byte) (SearchRequest, error) {
	o, malformed := readRequest(data, searchNames)
	request := SearchRequest{
		Query:   read(&o, "query", value.text),
		Scopes:  read(&o, "scopes", parseScopes),
		Options: readOptions(&o),
	}
	request.Warnings = o.warnings()
	return request, firstError("", "", malformed, o.refusal("query"),
		missing(isBlank(request.Query), "query is missing: say what to search for"))
}

// DecodeGetRequest reads the body of brief.get. Kind is never empty in what it returns.
func DecodeGetRequest(data []byte) (GetRequest, error) {
	o, malformed := readRequest(data, getNames)
	request := GetRequest{
		Kind: cmp.Or(read(&o, "kind", parseAnyKind), KindKnowledge),
		ID:   read(&o, "id", value.id),
		Part: read(&o, "part", value.count),
	}
	return request, firstError(request.ID, "", malformed, o.refusal(), missing(request.ID == "", "id is missing: name the document"))
}

// DecodeLearningsRequest reads the body of brief.learnings, which may be empty.
func DecodeLearningsRequest(data []byte) (LearningsRequest, error) {
	o, malformed := readRequest(data, learningsNames)
	request := LearningsRequest{
		Keywords: lists.Distinct(read(&o, "keywords", parseKeywords)),
		Scopes:   read(&o, "scopes", parseScopes),
	}
	request.Warnings = o.warnings()
	return request, firstError("", "", malformed, o.refusal("keywords"))
}

// parseKeywords also splits a single string at its spaces. In a list, a keyword may be a phrase.
func parseKeywords(v value) ([]string, error) {
	if v.isString() {
		v = value(strings.ReplaceAll(string(v), " ", ","))
	}
	return parseWords(v)
}

// DecodeListRequest reads the body of brief.list, which may be empty.
func DecodeListRequest(data []byte) (ListRequest, error) {
	o, malformed := readRequest(data, listNames)
	request := ListRequest{
		Source: read(&o, "source", value.word),
		After:  read(&o, "after", value.text),
		Limit:  read(&o, "limit", parseLimit),
		ListFilter: ListFilter{
			Kinds:       lists.Distinct(read(&o, "kinds", parseKinds)),
			Tags:        read(&o, "tags", parseWords),
			ExcludeTags: read(&o, "exclude_tags", parseWords),
			Since:       read(&o, "since", value.moment),
			Until:       read(&o, "until", value.moment),
			IDs:         read(&o, "ids", parseIDs),
		},
	}
	return request, firstError("", "", malformed, o.refusal())
}

// DecodeGraphRequest reads the body of brief.graph, which may be empty.
func DecodeGraphRequest(data []byte) (GraphRequest, error) {
	o, malformed := readRequest(data, graphNames)
	request := GraphRequest{After: read(&o, "after", value.id), IDs: lists.Distinct(read(&o, "ids", parseIDs))}
	return request, firstError("", "", malformed, o.refusal())
}

// DecodeStatusRequest reads the body of brief.status, which may be empty.
func DecodeStatusRequest(data []byte) (StatusRequest, error) {
	o, malformed := readRequest(data, statusNames)
	request := StatusRequest{After: read(&o, "after", value.session), Limit: read(&o, "limit", value.count)}
	return request, firstError("", "", malformed, o.refusal())
}
