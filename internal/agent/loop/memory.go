package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/prompt"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxTitleBytes = 120
	// The bounds of a question to the memory, and of its answer.
	recentTurns     = 2
	maxRecentBytes  = 8 << 10
	maxRecallTokens = 2000
	recallTimeout   = 5 * time.Second
)

// record publishes a tool's whole output, redacted.
func (r *run) record(ctx context.Context, t *turn, call chat.Call, output string) {
	document := event.Knowledge{
		Kind: event.KindToolResult, ID: r.job.DocumentID(fmt.Sprintf("step-%d.%d", r.step, len(t.reply.Calls)+1)),
		Tool: call.Name, TaskID: r.job.ID, Title: title(call), Content: scrub.Secrets(output),
	}
	r.publish(ctx, document)
	t.holds = append(t.holds, event.Key{Kind: document.Kind, ID: document.ID})
}

// remember publishes pruned turns as a segment.
func (r *run) remember(ctx context.Context, pruned []*turn) {
	first, last := r.conversation.pruned-len(pruned)+1, r.conversation.pruned
	var titles []string
	for _, t := range pruned {
		for _, call := range t.reply.Calls {
			titles = append(titles, title(call))
		}
	}
	r.job.Logger.Info("moving old turns to the memory", "first", first, "last", last)
	r.publish(ctx, event.Knowledge{
		Kind: event.KindSegment, ID: r.job.DocumentID(fmt.Sprintf("steps-%d-%d", first, last)), TaskID: r.job.ID,
		Title:    fmt.Sprintf("Steps %d to %d of %s", first, last, clip.Head(r.job.ID, maxTitleBytes)),
		Summary:  clip.Head(strings.Join(titles, "; "), 5*maxTitleBytes),
		Messages: transcript(pruned),
	})
}

// publish never fails the task, which can be done without a memory.
func (r *run) publish(ctx context.Context, document event.Knowledge) {
	if err := r.job.Publish(ctx, document.ID, document); err != nil && ctx.Err() == nil {
		r.job.Logger.Warn("cannot store a "+document.Kind, "error", err)
	}
}

// recall adds to the newest turn what the session knows about it, and the conversation does not hold.
func (r *run) recall(ctx context.Context, t *turn) {
	options := r.job.AutoSearch
	if options.Enabled != nil && !*options.Enabled || options.TokenBudget != nil && *options.TokenBudget == 0 {
		return
	}
	// The model's own last words are the question. The task's would bring every pruned turn straight back.
	question := event.Task{
		ID: r.job.ID, Description: clip.Middle(spoken(t.reply), maxRecentBytes), Scopes: r.job.Scopes,
		AutoSearch: event.Options{
			Preset: "high_precision", TokenBudget: new(min(r.conversation.outputRoom()/bytesPerToken, maxRecallTokens)),
			Kinds: options.Kinds, PathPrefix: options.PathPrefix, Exclude: r.held(),
			Tags: options.Tags, ExcludeTags: options.ExcludeTags, Since: options.Since, Until: options.Until,
		},
	}
	turns := r.conversation.turns
	for _, message := range transcript(turns[max(len(turns)-recentTurns, 0):]) {
		question.Recent = append(question.Recent, clip.Middle(message.Content, maxRecentBytes))
	}
	if strings.TrimSpace(question.Description) == "" {
		question.Description = "-" // a task needs one, and the recent turns may still hold exact terms
	}
	ctx, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	answer, err := r.job.Client.Enrich(ctx, r.job.SessionID, question)
	if err != nil {
		r.job.Logger.Warn("going on without the memory for this step", "error", err)
		return
	}
	if answer.Brief.Notice != "" {
		r.job.Logger.Info(answer.Brief.Notice)
	}
	if answer.Brief.Context != "" {
		t.recalled, t.holds = prompt.Recalled(answer.Brief), append(t.holds, keysOf(answer.Brief)...)
	}
}

// held names the documents that the conversation has now.
func (r *run) held() []event.Key {
	keys := slices.Concat(r.job.AutoSearch.Exclude, keysOf(r.job.Brief))
	for _, id := range r.job.DependsOn {
		keys = append(keys, event.Key{Kind: event.KindResult, ID: id})
	}
	for _, t := range r.conversation.turns {
		keys = append(keys, t.holds...)
	}
	return keys
}

func keysOf(brief event.Brief) (keys []event.Key) {
	for _, hit := range slices.Concat(brief.Pinned, brief.Hits, brief.Restored) {
		keys = append(keys, event.Key{Kind: hit.Kind, ID: hit.ID})
	}
	return keys
}

// transcript returns what the model said and what its tools answered, redacted.
func transcript(turns []*turn) (messages []event.Message) {
	for _, t := range turns {
		said := t.reply.Text
		for _, call := range t.reply.Calls {
			said = strings.TrimSpace(said + "\n" + call.Name + ": " + values(call))
		}
		messages = append(messages, event.Message{Role: "assistant", Content: scrub.Secrets(said)})
		for _, result := range t.answer.Results {
			messages = append(messages, event.Message{Role: "tool", Content: scrub.Secrets(result.Text)})
		}
	}
	return messages
}

// spoken leaves out the names of tools and arguments, which every turn shares.
func spoken(reply chat.Message) string {
	parts := []string{reply.Text}
	for _, call := range reply.Calls {
		parts = append(parts, values(call))
	}
	return strings.Join(parts, "\n")
}

// values returns a call's arguments as plain text, the shortest first, so that a path comes before a file's content.
func values(call chat.Call) string {
	written := scrub.Secrets(call.Arguments) // while the names still tell which value is a secret
	var arguments map[string]any
	if json.Unmarshal([]byte(written), &arguments) != nil {
		return written
	}
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if _, isSwitch := arguments[name].(bool); !isSwitch {
			texts = append(texts, fmt.Sprint(arguments[name]))
		}
	}
	slices.SortStableFunc(texts, func(a, b string) int { return len(a) - len(b) })
	return strings.Join(texts, "\n")
}

func title(call chat.Call) string {
	return strings.Join(strings.Fields(clip.Head(call.Name+" "+scrub.Secrets(values(call)), maxTitleBytes)), " ")
}
