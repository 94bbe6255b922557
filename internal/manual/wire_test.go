package manual

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

const wirePage = "docs/wire.md"

func schemaOf(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	schema := new(jsonschema.Schema)
	if err := json.Unmarshal([]byte(read(t, "docs/schemas/"+name+".json")), schema); err != nil {
		t.Fatal(err)
	}
	return schema
}

// fieldsOf returns the fields of an object, or of a list's items.
func fieldsOf(schema *jsonschema.Schema) map[string]*jsonschema.Schema {
	if schema.Items != nil {
		return fieldsOf(schema.Items)
	}
	return schema.Properties
}

// outline names a body's fields, and in brackets those of the lists that the page describes nowhere else.
func outline(schema *jsonschema.Schema) string {
	var names []string
	fields := fieldsOf(schema)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		entry := "`" + name + "`"
		isDescribed := slices.Contains([]string{"hits", "dropped", "warnings", "messages", "superseded_by"}, name)
		if inner := outline(fields[name]); inner != "" && !isDescribed {
			entry += " (" + inner + ")"
		}
		names = append(names, entry)
	}
	return strings.Join(names, ", ")
}

func TestTheWirePageHasTheCurrentReplies(t *testing.T) {
	table := "\n| the reply to | has the fields |\n|---|---|\n"
	for _, query := range []string{"search", "get", "learnings", "list", "graph", "status"} {
		table += fmt.Sprintf("| `brief.%s` | %s |\n", query, outline(schemaOf(t, "brief."+query+".reply")))
	}
	checkGenerated(t, wirePage, "replies", table+"\n")
}

// section returns what stands under a heading of the wire's page, up to the next of its level.
func section(t *testing.T, heading string) string {
	t.Helper()
	_, text, found := strings.Cut(read(t, wirePage), "\n## "+heading+"\n")
	if !found {
		t.Fatalf("%s has no section %q", wirePage, heading)
	}
	text, _, _ = strings.Cut(text, "\n## ")
	return codeBlock.ReplaceAllString(text, "")
}

func TestTheWirePageNamesEveryField(t *testing.T) {
	task := schemaOf(t, "task.created")
	brief := schemaOf(t, "task.ready").Properties["brief"]
	for heading, schemas := range map[string][]*jsonschema.Schema{
		"task.created":   {task, task.Properties["auto_search"]},
		"task.ready":     {brief, brief.Properties["places"], brief.Properties["sections"]},
		"task.result":    {schemaOf(t, "task.result")},
		"task.knowledge": {schemaOf(t, "task.knowledge")},
		"task.forget":    {schemaOf(t, "task.forget")},
		"task.rejected":  {schemaOf(t, "task.rejected")},
		"Queries":        {schemaOf(t, "brief.get"), schemaOf(t, "brief.learnings"), schemaOf(t, "brief.list"), schemaOf(t, "brief.graph"), schemaOf(t, "brief.status")},
		"Claims":         {schemaOf(t, "brief.claim"), schemaOf(t, "brief.claim.reply"), schemaOf(t, "brief.release")},
	} {
		named := captures("`([a-z_]+)[`:]", section(t, heading))
		for _, schema := range schemas {
			for field := range fieldsOf(schema) {
				if field != "session_id" && !slices.Contains(named, field) {
					t.Errorf("%s does not name the field %s under %q", wirePage, field, heading)
				}
			}
		}
	}
	for _, body := range []*jsonschema.Schema{brief.Properties["dropped"], schemaOf(t, "task.forgotten")} {
		for field := range fieldsOf(body) {
			if !strings.Contains(read(t, wirePage), "`"+field) {
				t.Errorf("%s does not name the field %s", wirePage, field)
			}
		}
	}
}

// The codes of rejections, warnings and near misses are constants whose names start with "code" or "reason".
func TestTheWirePageNamesEveryCode(t *testing.T) {
	pages := read(t, wirePage) + read(t, "docs/fleet.md")
	checked := 0
	for _, source := range files(t, ".go") {
		if strings.HasPrefix(source, "internal/worker/inspector/") {
			continue
		}
		for _, code := range captures(`\b(?:[cC]ode|[rR]eason)[A-Z]\w* += "([a-z_]+)"`, read(t, source)) {
			checked++
			if !strings.Contains(pages, "`"+code+"`") {
				t.Errorf("%s has the code %s, which %s does not name", source, code, wirePage)
			}
		}
	}
	if checked == 0 {
		t.Error("found no codes")
	}
}
