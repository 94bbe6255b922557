package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var briefTaskTool = mcp.Tool{
	Name: "brief_task",
	Description: "Get what the project already knows that bears on a task: earlier work with its files, notes, lessons and code. " +
		"Call it once when you take up a task or ticket, with its whole text. Returns only what is likely to help, or nothing.",
	Annotations: readOnly("Brief a task"),
}

// incompleteNote keeps a model from taking a gap for an absence. The warnings after it name what failed.
const incompleteNote = "This brief is incomplete, because some of what is stored could not be read. Do not assume that there is " +
	"nothing more: try again, or else say in your report that you worked without it."

type briefInput struct {
	Subject     string   `json:"subject" jsonschema:"The task in one line, such as the ticket's title."`
	Description string   `json:"description,omitempty" jsonschema:"The rest of the ticket, unshortened, with any error messages and paths."`
	DependsOn   []string `json:"depends_on,omitempty" jsonschema:"Ids of the tasks that it builds on, whose results are then included."`
}

// briefTask stores nothing, so that no other agent takes the task from the queue.
func (config Config) briefTask(ctx context.Context, c *client.Client, input briefInput) (string, error) {
	if strings.TrimSpace(input.Subject+input.Description) == "" {
		return "", errors.New("subject is empty: say what the task is")
	}
	ready, err := c.Enrich(ctx, config.Session, event.Task{
		ID: rand.Text(), Subject: input.Subject, Description: input.Description, DependsOn: input.DependsOn, Scopes: config.Scopes,
	})
	if err != nil {
		return "", err
	}
	return describeBrief(ready.Brief), nil
}

func describeBrief(brief event.Brief) string {
	text := cmp.Or(brief.Context, "Nothing that is stored bears on this task. Go on without a brief.")
	if brief.Degraded {
		text = lists.JoinNonEmpty("\n\n", brief.Context, incompleteNote)
	}
	if len(brief.Missing) > 0 {
		text += fmt.Sprintf("\n\nThese dependencies have no result yet: %q", brief.Missing)
	}
	if len(brief.Unread) > 0 {
		text += fmt.Sprintf("\n\nThe results of these dependencies could not be read: %q", brief.Unread)
	}
	return text + describeWarnings(brief.Warnings)
}
