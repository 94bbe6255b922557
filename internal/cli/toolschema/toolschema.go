// Package toolschema describes a tool's arguments in the JSON Schema that models' APIs accept.
package toolschema

import "github.com/google/jsonschema-go/jsonschema"

// For gives each property one type. A list would be inferred as "null or array", which some APIs refuse.
// It panics for a type that JSON cannot hold.
func For[Arguments any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Arguments](nil)
	if err != nil {
		panic(err)
	}
	for _, property := range schema.Properties {
		if property.Items != nil {
			property.Type, property.Types = "array", nil
		}
	}
	return schema
}
