package api

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
)

// resolve follows a reference within the document.
func resolve(document, value gjson.Result) gjson.Result {
	reference := value.Get("$ref").Str
	if reference == "" {
		return value
	}
	for name := range strings.SplitSeq(strings.TrimPrefix(reference, "#/"), "/") {
		document = document.Get(gjson.Escape(name))
	}
	return document
}

func TestTheDocumentListsExactlyTheRoutes(t *testing.T) {
	document := newBed(t, Config{}).get("/v1/openapi.json").is(200, "openapi", "3.1.0").body
	var documented, served []string
	for path, operations := range document.Get("paths").Map() {
		for method := range operations.Map() {
			documented = append(documented, strings.ToUpper(method)+" "+path)
		}
	}
	for _, route := range routes {
		served = append(served, route.method+" "+route.path)
	}
	if !slices.Equal(slices.Sorted(slices.Values(documented)), slices.Sorted(slices.Values(served))) {
		t.Errorf("openapi.json has %q, and the API %q", documented, served)
	}
	for name, schema := range document.Get("components.schemas").Map() {
		if schema.Get("anyOf").Exists() || schema.Get("oneOf").Exists() {
			t.Errorf("%s is a union, to which generators of clients give no type", name)
		}
	}
	for _, reference := range regexp.MustCompile(`"\$ref": "[^"]*"`).FindAllString(document.Raw, -1) {
		if !resolve(document, gjson.Parse("{"+reference+"}")).IsObject() {
			t.Errorf("%s leads nowhere", reference)
		}
	}
}

func TestRequestsAndRepliesFitTheDocument(t *testing.T) {
	b := newBed(t, Config{})
	document := b.get("/v1/openapi.json").body
	fits := func(what string, described gjson.Result, contentType, body string) {
		t.Helper()
		var schema jsonschema.Schema
		var value any
		raw := resolve(document, resolve(document, described).Get("content."+gjson.Escape(contentType)+".schema")).Raw
		err := errors.Join(json.Unmarshal([]byte(raw), &schema), json.Unmarshal([]byte(body), &value))
		if resolved, failure := schema.Resolve(nil); err != nil || failure != nil {
			t.Errorf("%s: %v", what, errors.Join(err, failure))
		} else if err := resolved.Validate(value); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
	bodies := map[string]string{
		"tasks": task, "results": `{"task_id":"t","files":["` + strings.Repeat("x", 2000) + `"]}`, "knowledge": note, "forget": `{"id":"other"}`, "enrich": task,
		"search": `{"query":"kanban"}`, "get": `{"id":"adr-7"}`, "learnings": `{}`, "list": `{"source":"sync"}`, "graph": `{}`,
	}
	maps.Copy(bodies, map[string]string{"claims": `{"agent":"a","wait":30}`, "result": `{"output":"done","value":[1]}`, "release": `{"delay":"1m"}`})
	for _, route := range routes {
		operation := document.Get("paths." + gjson.Escape(route.path) + "." + strings.ToLower(route.method))
		path, body := strings.Replace(route.path, "{session}", "s", 1), bodies[route.path[strings.LastIndex(route.path, "/")+1:]]
		if strings.Contains(path, "claim") {
			b.post(at+"tasks", `{"id":"`+strconv.Itoa(len(path))+`","subject":"Run"}`).is(202)
		}
		if strings.Contains(path, "{claim}") {
			token := b.post("/v1/claims", bodies["claims"]).is(200).body.Get("claim").Str
			path = strings.Replace(path, "{claim}", token, 1)
		}
		if body != "" {
			fits(path, operation.Get("requestBody"), "application/json", body)
			fits(path+", refused", operation.Get("responses.default"), "application/problem+json", b.post(path, "[").is(400).body.Raw)
		}
		got := b.send(route.method, path+map[string]string{at + "tasks": "?wait=true", at + "forget": "?wait=true", at + "task": "?id=t"}[path], strings.NewReader(body))
		fits(path+", its reply", operation.Get("responses."+strconv.Itoa(got.status)), "application/json", got.body.Raw)
	}
}
