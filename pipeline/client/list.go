package client

import (
	"context"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// ListOption narrows what [Client.List] returns.
type ListOption func(*event.ListRequest)

// WithFilter lists only the documents that pass a filter.
func WithFilter(filter event.ListFilter) ListOption {
	return func(request *event.ListRequest) { request.ListFilter = filter }
}

// List returns the documents that were published with a source, however many pages that takes. With the source "", it
// returns all of the session's documents, with their details.
func (c *Client) List(ctx context.Context, session, source string, options ...ListOption) ([]event.Listed, error) {
	request := event.ListRequest{Source: source}
	for _, option := range options {
		option(&request)
	}
	var documents []event.Listed
	for {
		page, err := askSession[event.ListReply](ctx, c, "list", session, request)
		if err != nil {
			return nil, err
		}
		documents = append(documents, page.Documents...)
		if page.Next == "" {
			return documents, nil
		}
		request.After = page.Next
	}
}
