package client

import (
	"context"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// List returns the documents that were published with a source, however many pages that takes.
func (c *Client) List(ctx context.Context, session, source string) ([]event.Listed, error) {
	return c.Holdings(ctx, session, event.ListRequest{Source: source})
}

// Holdings returns all the documents that a request selects, however many pages that takes.
func (c *Client) Holdings(ctx context.Context, session string, request event.ListRequest) ([]event.Listed, error) {
	var documents []event.Listed
	for {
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
