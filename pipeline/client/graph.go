package client

import (
	"context"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Graph returns a session's tasks with their states, or only those with some ids, however many pages that takes. Watch from
// its Seq plus one to miss no later change.
func (c *Client) Graph(ctx context.Context, session string, ids ...string) (event.GraphReply, error) {
	graph, err := askSession[event.GraphReply](ctx, c, "graph", session, event.GraphRequest{IDs: ids})
	for err == nil && graph.Next != "" {
		var page event.GraphReply
		page, err = askSession[event.GraphReply](ctx, c, "graph", session, event.GraphRequest{After: graph.Next, IDs: ids})
		graph.Tasks, graph.Next = append(graph.Tasks, page.Tasks...), page.Next
	}
	return graph, err
}
