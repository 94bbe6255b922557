package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// These bound a question to the worker, so that its answer fits a message.
	maxQuestionBytes = 16 << 10
	maxAnswerTokens  = 50_000
)

// completeBrief adds the parts of a brief that did not fit its message.
func (j *Job) completeBrief(ctx context.Context) {
	if len(j.Brief.Missing)+len(j.Brief.Unread) > 0 {
		j.Logger.Warn("running without the results of some dependencies", "missing", j.Brief.Missing, "unread", j.Brief.Unread)
	}
	if slices.Contains(j.Brief.Omitted, "context") {
		j.Brief.Context = lists.JoinNonEmpty(wording.Separator, j.askForContext(ctx), ownDocuments(j.Context))
	}
	if j.Brief.Prompt == "" {
		words := wording.Locales["en"]
		role := lists.JoinNonEmpty("\n\n", words.Role, words.Roles[cmp.Or(j.Role, "worker")])
		j.Brief.Prompt = lists.JoinNonEmpty(wording.Separator, role, j.Brief.Context, lists.JoinNonEmpty("\n\n", words.Task, j.Subject, j.Description))
	}
}

// Inputs returns the values of the task's dependencies by their ids, with those that the brief had to leave out.
func (j *Job) Inputs(ctx context.Context) (map[string]json.RawMessage, error) {
	inputs := map[string]json.RawMessage{}
	maps.Copy(inputs, j.Brief.Inputs)
	lacking := j.Brief.Unread
	if slices.Contains(j.Brief.Omitted, "inputs") {
		lacking = j.DependsOn
	}
	for _, id := range lacking {
		result, _, err := j.get(ctx, event.KindResult, id)
		if err != nil {
			return nil, fmt.Errorf("read the value of %q: %w", id, err)
		}
		if len(result.Value) > 0 {
			inputs[id] = result.Value
		}
	}
	return inputs, nil
}

// askForContext has the worker brief a short form of the task.
func (j *Job) askForContext(ctx context.Context) string {
	short := event.Task{
		ID: j.ID, Subject: clip.Head(j.Subject, maxQuestionBytes), Description: clip.Head(j.Description, maxQuestionBytes),
		DependsOn: j.DependsOn, Attempt: j.Attempt, Scopes: j.Scopes, AutoSearch: j.AutoSearch,
	}
	short.AutoSearch.Sections, short.AutoSearch.Explain = new(false), new(false)
	if budget := short.AutoSearch.TokenBudget; budget != nil {
		short.AutoSearch.TokenBudget = new(min(*budget, maxAnswerTokens))
	}
	answer, err := j.Client.Enrich(ctx, j.SessionID, short)
	if err != nil || slices.Contains(answer.Brief.Omitted, "context") {
		j.Logger.Warn("running with the task's own context only, as its brief did not fit a message", "error", err)
	}
	return answer.Brief.Context
}

func ownDocuments(documents []event.ContextDocument) string {
	var blocks []string
	for _, document := range documents {
		if document.Title != "" {
			blocks = append(blocks, "## "+strings.Join(strings.Fields(document.Title), " "))
		}
		blocks = append(blocks, document.Content)
	}
	return lists.JoinNonEmpty("\n\n", blocks...)
}
