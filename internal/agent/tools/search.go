package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

var codebaseSearch = define(Tool{Needs: Read}, "codebase_search",
	"Finds the code that best matches some words or identifiers, in the session's index of the source.",
	func(ctx context.Context, task *Task, arguments struct {
		Query string `json:"query" jsonschema:"what to look for"`
		Path  string `json:"path,omitempty" jsonschema:"search only under this folder"`
	}) (string, error) {
		if strings.TrimSpace(arguments.Query) == "" {
			return "", mistakef("query is empty")
		}
		options := event.Options{Kinds: []string{event.KindCode}, Preset: "high_recall", ExcludeTags: task.Job.AutoSearch.ExcludeTags}
		if prefix := strings.TrimSpace(arguments.Path); prefix != "." {
			options.PathPrefix = strings.TrimPrefix(prefix, "./")
		}
		reply, err := task.Job.Client.Search(ctx, task.Job.SessionID, event.SearchRequest{Query: arguments.Query, Scopes: task.Job.Scopes, Options: options})
		if err != nil {
			return "", err
		}
		var found []string
		for _, hit := range reply.Hits {
			found = append(found, fmt.Sprintf("%s:%d-%d (relevance %.0f%%)\n%s", hit.Path, hit.StartLine, hit.EndLine, 100*hit.Score, hit.Snippet))
		}
		if reply.Degraded {
			found = append(found, "A part of the search failed, so there may be more.")
		}
		return cmp.Or(strings.Join(found, "\n\n"), "Nothing matches. The source may not be indexed: try list_files and read_file."), nil
	})

var searchLearnings = define(Tool{Needs: Read}, "search_learnings",
	"Finds the lessons that earlier work on this project recorded.",
	func(ctx context.Context, task *Task, arguments struct {
		Keywords texts `json:"keywords" jsonschema:"a few words for the technology, the area or the error"`
	}) (string, error) {
		reply, err := task.Job.Client.Learnings(ctx, task.Job.SessionID, event.LearningsRequest{Keywords: arguments.Keywords, Scopes: task.Job.Scopes})
		return reply.Text, err
	})
