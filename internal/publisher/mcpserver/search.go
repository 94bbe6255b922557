package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	defaultResults = 5
	maxResults     = 20
	// answerTokens keeps an answer from crowding out the agent's own work.
	answerTokens = 6000
)

// proseKinds is every kind but code, in the order that get_document tries them.
var proseKinds = []string{
	event.KindKnowledge, event.KindLearning, event.KindContext, event.KindResult, event.KindTask,
	event.KindMessage, event.KindSegment, event.KindToolResult,
}

var searchLearningsTool = mcp.Tool{
	Name: "search_learnings",
	Description: "Find the lessons that earlier work left behind: mistakes to avoid, and ways that worked. " +
		"Call it before you start a task and after a failure. Returns the best five in full, or the names of all if none matches.",
	Annotations: readOnly("Search lessons"),
}

type learningsInput struct {
	Keywords []string `json:"keywords,omitempty" jsonschema:"A few words for the topic, tool or error, such as migration and timeout. Leave out to list all lessons."`
}

func (config Config) searchLearnings(ctx context.Context, c *client.Client, input learningsInput) (string, error) {
	reply, err := c.Learnings(ctx, config.Session, event.LearningsRequest{Keywords: input.Keywords, Scopes: config.Scopes})
	return reply.Text + describeWarnings(reply.Warnings), err
}

var codebaseSearchTool = mcp.Tool{
	Name: "codebase_search",
	Description: "Find source code by what it does, or by an identifier, path or error text. Call it before you explore " +
		"unfamiliar code. Returns chunks with their paths and line numbers, as of the last sync: read the file itself before you edit it.",
	Annotations: readOnly("Search code"),
}

type codeInput struct {
	Query      string `json:"query" jsonschema:"What the code does, in words, with any identifiers that you know."`
	Path       string `json:"path,omitempty" jsonschema:"Search only under this folder, relative to the project's root."`
	MaxResults int    `json:"max_results,omitempty" jsonschema:"From 1 to 20. Default: 5."`
	filters
}

func (config Config) codebaseSearch(ctx context.Context, c *client.Client, input codeInput) (string, error) {
	const none = "No code matches. Try other words or a wider path. Only code that was published with `publisher sync` is searched."
	folder := strings.TrimPrefix(strings.ReplaceAll(strings.TrimSpace(input.Path), `\`, "/"), "./")
	if folder == "." || folder == "/" {
		folder = ""
	}
	return config.search(ctx, c, input.Query, input.MaxResults, input.over([]string{event.KindCode}, folder), none)
}

var searchKnowledgeTool = mcp.Tool{
	Name: "search_knowledge",
	Description: "Search notes, lessons, the results of earlier tasks, conversation and tool output. Call it when a decision, " +
		"a fact or a fix may already exist. Returns the best passage of each hit, with a relevance from 0 to 1; below 0.3 is a weak match.",
	Annotations: readOnly("Search knowledge"),
}

type knowledgeInput struct {
	Query      string   `json:"query" jsonschema:"A question or a description, with any exact names or error codes."`
	Kinds      []string `json:"kinds,omitempty" jsonschema:"Search only these: knowledge, learning, context, result, task, message, segment, tool_result. Default: all."`
	MaxResults int      `json:"max_results,omitempty" jsonschema:"From 1 to 20. Default: 5."`
	filters
}

// filters narrow either search.
type filters struct {
	Tags        []string `json:"tags,omitempty" jsonschema:"Search only what has one of these tags."`
	ExcludeTags []string `json:"exclude_tags,omitempty" jsonschema:"Leave out what has one of these tags."`
	Since       string   `json:"since,omitempty" jsonschema:"Search only from this date or time on, or within an age such as 30d."`
	Until       string   `json:"until,omitempty" jsonschema:"Search only up to this date, time or age."`
}

func (f filters) over(kinds []string, folder string) event.Options {
	return event.Options{Kinds: kinds, PathPrefix: folder, Tags: f.Tags, ExcludeTags: f.ExcludeTags, Since: event.Moment(f.Since), Until: event.Moment(f.Until)}
}

func (config Config) searchKnowledge(ctx context.Context, c *client.Client, input knowledgeInput) (string, error) {
	for _, kind := range input.Kinds {
		if !slices.Contains(proseKinds, kind) {
			return "", fmt.Errorf("kinds: use %s, not %q; for code, call codebase_search", strings.Join(proseKinds, ", "), kind)
		}
	}
	if len(input.Kinds) == 0 {
		input.Kinds = proseKinds
	}
	return config.search(ctx, c, input.Query, input.MaxResults, input.over(input.Kinds, ""), "Nothing relevant is stored. Try other words, or go on without it.")
}

// search also returns weak matches: an agent that asks can judge them, unlike one that is briefed unasked.
func (config Config) search(ctx context.Context, c *client.Client, query string, results int, options event.Options, none string) (string, error) {
	options.Preset, options.TokenBudget = "high_recall", new(answerTokens)
	options.MaxResults = new(min(cmp.Or(max(results, 0), defaultResults), maxResults))
	reply, err := c.Search(ctx, config.Session, event.SearchRequest{Query: query, Scopes: config.Scopes, Options: options})
	if err != nil {
		return "", err
	}
	if reply.Degraded {
		none = "The search did not finish. Try again."
	}
	return cmp.Or(describeHits(reply.Hits), none) + describeWarnings(reply.Warnings), nil
}
