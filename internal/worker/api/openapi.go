package api

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"regexp"
	"sync"

	"github.com/taskbrief/taskbrief/docs/schemas"
)

// outline is the OpenAPI document without the schemas of the events, which are kept in one place.
//
//go:embed openapi.json
var outline []byte

// document returns the outline with each schema that it refers to.
var document = sync.OnceValues(func() ([]byte, error) {
	var whole map[string]any
	if err := json.Unmarshal(outline, &whole); err != nil {
		return nil, err
	}
	named := whole["components"].(map[string]any)["schemas"].(map[string]any)
	for _, match := range regexp.MustCompile(`#/components/schemas/((?:task|brief)\.[a-z.]+)`).FindAllSubmatch(outline, -1) {
		schema, err := schemas.Files.ReadFile(string(match[1]) + ".json")
		if err != nil {
			return nil, err
		}
		named[string(match[1])] = json.RawMessage(schema)
	}
	return json.MarshalIndent(whole, "", "  ")
})

func (*api) describe(request) (int, []byte, error) {
	body, err := document()
	return http.StatusOK, body, err
}
