package client

import (
	"context"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// List returns the documents that were published with a source, however many pages that takes.
func (c *Client) List(ctx context.Context, session, source string) ([]event.Listed, error) {
	var documents []event.Listed
	for request := (event.ListRequest{Source: source}); ; {
		page, err := askSession[event.ListReply](ctx, c, "list", session, request)
		if err != nil {
			return nil, err
		}
		documents = append(documents, page.Documents...)
		if request.After = page.Next; page.Next == "" {
			return documents, nil
		}
	}
}
