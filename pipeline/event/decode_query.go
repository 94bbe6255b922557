package event

import (
	"bytes"
	"strings"
)

var (
	searchNames    = newVocabulary(append([]string{"query", "scopes", "session_id"}, optionList...)...)
	getNames       = newVocabulary("kind", "id", "part")
	learningsNames = newVocabulary("keywords", "scopes")
	statusNames    = newVocabulary("after", "limit")
)

// DecodeSearchRequest reads the body of brief.search. An unusable option becomes one of its Warnings.
func DecodeSearchRequest(data []byte) (SearchRequest, error) {
	o, malformed := readBody(data, searchNames)
	request := SearchRequest{
		Query:   read(&o, "query", value.text),
		Scopes:  read(&o, "scopes", parseScopes),
		Options: readOptions(&o),
	}
	request.Warnings = o.warnings()
	err := firstError("", "", malformed, o.refusal("query"),
		missing(isBlank(request.Query), "query is missing: say what to search for"))
	if err != nil {
		return SearchRequest{}, err
	}
	return request, nil
}

// DecodeGetRequest reads the body of brief.get. Kind is never empty in what it returns.
func DecodeGetRequest(data []byte) (GetRequest, error) {
	o, malformed := readBody(data, getNames)
	request := GetRequest{
		Kind: read(&o, "kind", parseAnyKind),
		ID:   read(&o, "id", value.id),
		Part: read(&o, "part", value.count),
	}
	if request.Kind == "" {
		request.Kind = KindKnowledge
	}
	err := firstError(request.ID, "", malformed, o.refusal(), missing(request.ID == "", "id is missing: name the document"))
	if err != nil {
		return GetRequest{}, err
	}
	return request, nil
}

// DecodeLearningsRequest reads the body of brief.learnings. It may have no keywords.
func DecodeLearningsRequest(data []byte) (LearningsRequest, error) {
	o, malformed := readBody(data, learningsNames)
	request := LearningsRequest{
		Keywords: distinct(read(&o, "keywords", parseKeywords)),
		Scopes:   read(&o, "scopes", parseScopes),
	}
	request.Warnings = o.warnings()
	if err := firstError("", "", malformed, o.refusal("keywords")); err != nil {
		return LearningsRequest{}, err
	}
	return request, nil
}

// parseKeywords also splits a single string at its spaces. In a list, a keyword may be a phrase.
func parseKeywords(v value) ([]string, error) {
	if v.isString() {
		v = value(strings.ReplaceAll(string(v), " ", ","))
	}
	return parseWords(v)
}

// DecodeStatusRequest reads the body of brief.status, which may be empty.
func DecodeStatusRequest(data []byte) (StatusRequest, error) {
	if data = bytes.TrimSpace(asUTF8(data)); len(data) == 0 || string(data) == "null" {
		return StatusRequest{}, nil
	}
	o, malformed := readObject(data, statusNames)
	request := StatusRequest{After: read(&o, "after", value.session), Limit: read(&o, "limit", value.count)}
	if err := firstError("", "", malformed, o.refusal()); err != nil {
		return StatusRequest{}, err
	}
	return request, nil
}
