package query

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *Answers) answerGraph(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeGraphRequest(body)
	if err != nil {
		return nil, err
	}
	graph, err := a.Waiting.Describe(ctx, session)
	if err != nil {
		return nil, err
	}
	graph.Tasks = slices.DeleteFunc(graph.Tasks, func(task event.GraphTask) bool { return task.ID <= request.After })
	fitting, err := countFitting(graph.Tasks, a.MaxBytes()-len(`{"seq":18446744073709551615,"tasks":[],"next":""}`))
	if err == nil && fitting < len(graph.Tasks) {
		graph.Tasks, graph.Next = graph.Tasks[:fitting], graph.Tasks[fitting-1].ID
	}
	return graph, err
}

// countFitting returns how many of the first items fit a page, and at least one if there is any.
func countFitting[T any](items []T, room int) (int, error) {
	for i, item := range items {
		encoded, err := plainjson.Marshal(item)
		if err != nil {
			return 0, err
		}
		// The last item is named once more, as the cursor.
		if room -= len(encoded) + len(","); i > 0 && len(encoded) > room {
			return i, nil
		}
	}
	return len(items), nil
}
