package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const pageBytes = 4 * answerTokens

var getDocumentTool = mcp.Tool{
	Name: "get_document",
	Description: "Read a whole stored document: a note, a lesson, a task's result or a source file. Call it when the passage " +
		"in a search hit or in your brief is not enough. A long document comes in pages, and each says how to get the next.",
	Annotations: readOnly("Read a document"),
}

type documentInput struct {
	ID     string `json:"id" jsonschema:"The hit's id. For code it is the file's path, and for a result the task's id."`
	Kind   string `json:"kind,omitempty" jsonschema:"The hit's kind. Default: the first kind that has this id."`
	Scope  string `json:"scope,omitempty" jsonschema:"The hit's scope, if it has one."`
	Offset int    `json:"offset,omitempty" jsonschema:"Where to go on reading, as the previous page said."`
}

func (config Config) getDocument(ctx context.Context, c *client.Client, input documentInput) (string, error) {
	// The session comes first, as its document hides a scope's in a search too.
	scopes := append([]string{""}, config.Scopes...)
	if input.Scope != "" {
		if !slices.Contains(config.Scopes, input.Scope) {
			return "", fmt.Errorf("scope %q is not one of this server's %q: leave it out", input.Scope, config.Scopes)
		}
		scopes = []string{input.Scope}
	}
	kinds := []string{input.Kind}
	if input.Kind == "" {
		kinds = append(slices.Clone(proseKinds), event.KindCode)
	}
	for _, scope := range scopes {
		session := config.Session
		if scope != "" {
			session = scope
		}
		for _, kind := range kinds {
			document, err := c.Get(ctx, session, event.Key{Kind: kind, ID: input.ID})
			if err == nil {
				return describeDocument(document, scope, input.Offset)
			}
			if !errors.Is(err, client.ErrNotFound) {
				return "", err
			}
		}
	}
	return "", fmt.Errorf("no document has the id %.200q: take the kind and id from a search hit", input.ID)
}

func describeDocument(doc event.Document, scope string, offset int) (string, error) {
	text := document.Text(doc)
	if offset < 0 || offset > len(text) {
		return "", fmt.Errorf("offset %d is outside the document: use 0 to %d", offset, len(text))
	}
	heading := describeKey(event.Key{Kind: doc.Kind, ID: doc.ID}, doc.Title, scope)
	if doc.Kind == event.KindResult {
		heading += fmt.Sprintf(" failed=%t", doc.Failed)
	}
	for _, successor := range doc.SupersededBy {
		heading += fmt.Sprintf(" superseded_by=%q", successor.ID)
	}
	if !doc.Expires.IsZero() {
		heading += " expires=" + doc.Expires.Format(time.RFC3339)
	}
	start := len(clip.Head(text, offset))
	end := len(clip.Head(text, start+pageBytes))
	if end == len(text) {
		return heading + "\n" + wording.Fenced(text[start:], ""), nil
	}
	if lineEnd := strings.LastIndexByte(text[start:end], '\n'); lineEnd > pageBytes/2 {
		end = start + lineEnd + 1
	}
	return fmt.Sprintf("%s\n%s\n%d bytes follow: call again with offset=%d.", heading, wording.Fenced(text[start:end], ""), len(text)-end, end), nil
}
