package event

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

var update = flag.Bool("update", false, "write docs/schemas from the types")

// documented has each body's type, and how a worker or a client reads it.
var documented = map[string]struct {
	goType reflect.Type
	decode func(string) error
}{
	"task.created":          {reflect.TypeFor[Task](), decodeWithoutWarnings},
	"task.result":           {reflect.TypeFor[Result](), errorOf(DecodeResult)},
	"task.knowledge":        {reflect.TypeFor[Knowledge](), errorOf(DecodeKnowledge)},
	"task.forget":           {reflect.TypeFor[Forget](), errorOf(DecodeForget)},
	"task.ready":            {reflect.TypeFor[Ready](), unmarshal[Ready]},
	"task.rejected":         {reflect.TypeFor[Rejected](), unmarshal[Rejected]},
	"task.forgotten":        {reflect.TypeFor[Forgotten](), unmarshal[Forgotten]},
	"brief.search":          {reflect.TypeFor[SearchRequest](), errorOf(DecodeSearchRequest)},
	"brief.search.reply":    {reflect.TypeFor[SearchReply](), unmarshal[SearchReply]},
	"brief.get":             {reflect.TypeFor[GetRequest](), errorOf(DecodeGetRequest)},
	"brief.get.reply":       {reflect.TypeFor[Document](), unmarshal[Document]},
	"brief.learnings":       {reflect.TypeFor[LearningsRequest](), errorOf(DecodeLearningsRequest)},
	"brief.learnings.reply": {reflect.TypeFor[LearningsReply](), unmarshal[LearningsReply]},
	"brief.list":            {reflect.TypeFor[ListRequest](), errorOf(DecodeListRequest)},
	"brief.list.reply":      {reflect.TypeFor[ListReply](), unmarshal[ListReply]},
	"brief.graph":           {reflect.TypeFor[GraphRequest](), errorOf(DecodeGraphRequest)},
	"brief.graph.reply":     {reflect.TypeFor[GraphReply](), unmarshal[GraphReply]},
	"task.claim":            {reflect.TypeFor[ClaimEvent](), unmarshal[ClaimEvent]},
	"brief.claim":           {reflect.TypeFor[ClaimRequest](), errorOf(DecodeClaimRequest)},
	"brief.claim.reply":     {reflect.TypeFor[Claim](), unmarshal[Claim]},
	"brief.heartbeat.reply": {reflect.TypeFor[HeartbeatReply](), unmarshal[HeartbeatReply]},
	"brief.result":          {reflect.TypeFor[Result](), errorOf(func(body []byte) (Result, error) { return DecodeClaimResult(body, "t", 1) })},
	"brief.result.reply":    {reflect.TypeFor[ResultReply](), unmarshal[ResultReply]},
	"brief.release":         {reflect.TypeFor[ReleaseRequest](), errorOf(DecodeReleaseRequest)},
	"brief.status":          {reflect.TypeFor[StatusRequest](), errorOf(DecodeStatusRequest)},
	"brief.status.reply":    {reflect.TypeFor[Status](), unmarshal[Status]},
}

func unmarshal[T any](body string) error { return json.Unmarshal([]byte(body), new(T)) }

func decodeWithoutWarnings(body string) error {
	task, err := DecodeTask([]byte(body))
	if len(task.Warnings) > 0 {
		return errors.New(task.Warnings[0].Message)
	}
	return err
}

// schemaOf derives a schema from a type, and adds the rules that decoding applies.
func schemaOf(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.ForType(documented[name].goType, &jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
			reflect.TypeFor[json.RawMessage](): {Description: "Any JSON."},
			reflect.TypeFor[Duration]():        {AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}}},
			reflect.TypeFor[Wait]():            {AnyOf: []*jsonschema.Schema{{Type: "boolean"}, {Type: "string"}}},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	refine(schema)
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", name
	// An anyOf of required lists would say the same, but generators of clients take it for a union of unknown types.
	requireUnless := func(name string, others ...string) {
		schema.Description = "It needs " + name + " or " + strings.Join(others, " or ") + "."
		schema.If = &jsonschema.Schema{}
		for _, other := range others {
			schema.If.AnyOf = append(schema.If.AnyOf, &jsonschema.Schema{Required: []string{other}})
		}
		schema.Else = &jsonschema.Schema{Required: []string{name}}
	}
	anyValue := func(description string, names ...string) {
		for _, name := range names {
			schema.Properties[name] = &jsonschema.Schema{Description: description}
		}
	}
	switch name {
	case "task.created":
		requireUnless("subject", "description")
		schema.AdditionalProperties = &jsonschema.Schema{}
		schema.Properties["role"].Enum = enum(roles)
		context, text := schema.Properties["context"], &jsonschema.Schema{Type: "string"}
		context.Items = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{text.CloneSchemas(), context.Items}}
		schema.Properties["context"] = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{text, context}}
	case "task.ready":
		schema.Required = append(schema.Required, "session_id")
		schema.AdditionalProperties = &jsonschema.Schema{}
		anyValue("As the task had it.", slices.DeleteFunc(slices.Clone(schema.PropertyOrder), func(name string) bool {
			return name == "session_id" || name == briefKey
		})...)
	case "task.result":
		anyValue("Text, or any JSON.", "output", "error")
	case "brief.result", "brief.release":
		schema.Required = nil
		delete(schema.Properties, "task_id")
		delete(schema.Properties, "attempt")
		schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(name string) bool { return schema.Properties[name] == nil })
		schema.Properties["claim"] = &jsonschema.Schema{Type: "string", Description: "Required over NATS. Over HTTP it is in the path."}
		if name == "brief.result" {
			anyValue("Text, or any JSON.", "output", "error")
		}
	case "brief.claim.reply":
		schema.Properties["task"] = schemaOf(t, "task.ready")
		schema.Properties["task"].Schema = ""
	case "task.knowledge":
		requireUnless("title", "content", "messages", "summary")
		schema.Properties["kind"].Enum = enum(knowledgeKinds)
	case "task.forget":
		requireUnless("id", "all")
		schema.If.Properties = map[string]*jsonschema.Schema{"all": {Enum: []any{true}}}
		schema.Then = &jsonschema.Schema{Not: schema.Else.CloneSchemas()}
	case "brief.learnings":
		schema.Required = nil
	}
	return schema
}

// refine allows unknown fields, drops the null that a Go list or pointer may be, and states the fields' ranges.
func refine(schema *jsonschema.Schema) {
	if len(schema.Types) == 2 {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	if schema.Properties != nil {
		schema.AdditionalProperties = nil
	}
	for _, inner := range []*jsonschema.Schema{schema.Items, schema.AdditionalProperties} {
		if inner != nil {
			refine(inner)
		}
	}
	if schema.Type == "integer" {
		schema.Minimum = new(0.0)
	}
	for name, field := range schema.Properties {
		switch refine(field); name {
		case "kind":
			field.Enum = enum(allKinds)
		case "kinds":
			field.Items.Enum = enum(allKinds)
		case "supersedes":
			if field.Items.Type == "object" {
				field.Items = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, field.Items}}
			}
		case "brief": // the ready events of earlier releases are valid too
			field.Required = slices.DeleteFunc(field.Required, func(name string) bool { return name == "pinned" })
		case "preset":
			field.Enum = enum(presets)
		case "score", "min_score":
			field.Minimum, field.Maximum = new(0.0), new(1.0)
		case "scopes":
			field.Items.Pattern, field.MaxItems = "^shared-", new(maxScopes)
		}
	}
}

func enum(names []string) (values []any) {
	for _, name := range names {
		values = append(values, name)
	}
	return values
}

func TestSchemasMatchTheTypes(t *testing.T) {
	for name := range documented {
		path := "../../docs/schemas/" + name + ".json"
		want, err := json.MarshalIndent(schemaOf(t, name), "", "  ")
		if err == nil && *update {
			err = os.WriteFile(path, append(want, '\n'), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); strings.ReplaceAll(string(got), "\r", "") != string(want)+"\n" {
			t.Errorf("%s is out of date: run go test ./pipeline/event -update", path)
		}
	}
}

func TestDocumentedExamplesAreValid(t *testing.T) {
	page, err := os.ReadFile("../../docs/wire.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```json (\\S+)\\s(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) < 7 {
		t.Fatalf("found %d examples, want one an event", len(examples))
	}
	for _, example := range examples {
		name, body := example[1], example[2]
		schema, err := schemaOf(t, name).Resolve(nil)
		var instance any
		if err := errors.Join(err, json.Unmarshal([]byte(body), &instance)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if err := errors.Join(schema.Validate(instance), documented[name].decode(body)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchemasRequireWhatDecodingDoes(t *testing.T) {
	for name, bodies := range map[string][]string{
		"task.created":   {`{"id":"t"}`, `{"id":"t","subject":"s"}`, `{"id":"t","description":"d","own":1}`},
		"task.knowledge": {`{"id":"k"}`, `{"title":"t"}`, `{"content":"c"}`, `{"kind":"segment","summary":"s"}`},
		"task.forget":    {`{}`, `{"id":"k"}`, `{"all":true}`, `{"all":false}`, `{"id":"k","all":false}`, `{"id":"k","all":true}`},
	} {
		schema, err := schemaOf(t, name).Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, body := range bodies {
			var instance any
			if err := json.Unmarshal([]byte(body), &instance); err != nil {
				t.Fatal(err)
			}
			if bySchema, byDecoding := schema.Validate(instance), documented[name].decode(body); (bySchema == nil) != (byDecoding == nil) {
				t.Errorf("%s %s: the schema says %v, and decoding %v", name, body, bySchema, byDecoding)
			}
		}
	}
}
