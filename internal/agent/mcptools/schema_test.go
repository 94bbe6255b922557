package mcptools

import (
	"encoding/json"
	"testing"
)

func TestPlainObject(t *testing.T) {
	for given, want := range map[string]string{
		`null`: `{"properties":{},"type":"object"}`,
		`{"properties":{"a":{"anyOf":[{},{}]}},"required":["a"],"not":{}}`:                              `{"properties":{"a":{"anyOf":[{},{}]}},"required":["a"],"type":"object"}`,
		`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`: `{"properties":{"a":{},"b":{}},"required":["a","b"],"type":"object"}`,
		`{"oneOf":[{"properties":{"do":{"const":1}},"required":["do","a"]},{"properties":{"do":{"const":2}},"required":["do"]}]}`: `{"properties":{"do":{"anyOf":[{"const":1},{"const":2}]}},"required":["do"],"type":"object"}` +
			"\nGive one of these sets of arguments: [do a], [do].",
		`{"$ref":"#/$defs/x","$defs":{"x":{"properties":{"a":{}}}}}`:   `{"$defs":{"x":{"properties":{"a":{}}}},"properties":{"a":{}},"type":"object"}`,
		`{"anyOf":[{"$ref":"#"},{"$ref":"#"},true,{"required":[{}]}]}`: `{"properties":{},"type":"object"}`,
	} {
		var decoded any
		if err := json.Unmarshal([]byte(given), &decoded); err != nil {
			t.Fatal(err)
		}
		schema, hint := plainObject(decoded)
		if encoded, _ := json.Marshal(schema); string(encoded)+hint != want {
			t.Errorf("%s gave %s%s", given, encoded, hint)
		}
	}
}
