// Package schemas holds the JSON Schema of each event and query, named after its subject, such as task.created.json.
package schemas

import "embed"

// Files holds the schemas.
//
//go:embed *.json
var Files embed.FS
