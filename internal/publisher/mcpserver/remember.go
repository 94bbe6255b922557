package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var rememberTool = mcp.Tool{
	Name: "remember",
	Description: "Store a fact, a decision or a lesson for later tasks and other agents. Call it when you have found out something " +
		"that the code does not show. Write one self-contained note, with the names that someone would search for. Leave out secrets.",
	Annotations: &mcp.ToolAnnotations{Title: "Remember", IdempotentHint: true, OpenWorldHint: new(false)},
}

type rememberInput struct {
	Content string   `json:"content" jsonschema:"What to remember, and why it holds."`
	Title   string   `json:"title,omitempty" jsonschema:"A few words that name the topic."`
	Kind    string   `json:"kind,omitempty" jsonschema:"knowledge (the default) for a fact or decision, or learning for a lesson that search_learnings should find."`
	ID      string   `json:"id,omitempty" jsonschema:"Give the id of an earlier note of this kind to replace it. Default: a new note."`
	Tags    []string `json:"tags,omitempty" jsonschema:"More words to find it by, or to filter by."`

	Supersedes []string `json:"supersedes,omitempty" jsonschema:"The ids of earlier notes or results that this one overrules. Tasks then get this one in their place."`
	Pinned     bool     `json:"pinned,omitempty" jsonschema:"Give it to every later task. Only for a short standing rule that the user has asked for."`
	Expires    string   `json:"expires,omitempty" jsonschema:"A date or a time, such as 2026-03-01, after which it no longer holds."`
}

func (config Config) remember(ctx context.Context, c *client.Client, input rememberInput) (string, error) {
	note := event.Knowledge{
		Kind: cmp.Or(input.Kind, event.KindKnowledge), ID: strings.TrimSpace(input.ID), Tags: input.Tags,
		Title: scrub.Secrets(input.Title), Content: scrub.Secrets(input.Content), Pinned: input.Pinned,
	}
	for _, id := range input.Supersedes {
		note.Supersedes = append(note.Supersedes, event.Key{ID: id})
	}
	var err error
	if note.Expires, err = event.ParseTime("expires", input.Expires); err != nil {
		return "", err
	}
	// Other kinds would let an agent overwrite synced code, or put words into a conversation.
	if note.Kind != event.KindKnowledge && note.Kind != event.KindLearning {
		return "", fmt.Errorf("kind: use knowledge or learning, not %.50q", note.Kind)
	}
	if strings.TrimSpace(note.Content) == "" {
		return "", errors.New("content is empty: say what to remember")
	}
	if note.ID == "" {
		note.ID = nameOf(note)
	}
	if _, err := c.Publish(ctx, config.Session, document.WithLocalTime(note)); err != nil {
		return "", err
	}
	return "Stored " + describeKey(event.Key{Kind: note.Kind, ID: note.ID}, "", ""), nil
}

// nameOf puts the title's words in the id, since lessons are found and listed by their ids. The hash after them keeps
// two notes with one title apart, and stores the same note once.
func nameOf(note event.Knowledge) string {
	derived, _ := document.KeyOf(0, note)
	words := strings.FieldsFunc(strings.ToLower(note.Title), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) })
	if len(words) == 0 {
		return derived.ID
	}
	return fmt.Sprintf("%.48s%.9s", strings.Join(words, "-"), strings.TrimPrefix(derived.ID, note.Kind))
}
