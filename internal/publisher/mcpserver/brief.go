package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var briefTaskTool = mcp.Tool{
	Name: "brief_task",
	Description: "Get what the project already knows that bears on a task: earlier work with its files, notes, lessons and code. " +
		"Call it once when you take up a task or ticket, with its whole text. Returns only what is likely to help, or nothing.",
	Annotations: readOnly("Brief a task"),
}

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
	brief, none := ready.Brief, "Nothing that is stored bears on this task. Go on without a brief."
	if brief.Degraded {
		none = "The search did not finish. Try again."
	}
	text := cmp.Or(brief.Context, none)
	if len(brief.Missing) > 0 {
		text += fmt.Sprintf("\n\nThese dependencies have no result yet: %q", brief.Missing)
	}
	if len(brief.Unread) > 0 {
		text += fmt.Sprintf("\n\nThe results of these dependencies could not be read: %q", brief.Unread)
	}
	return text + describeWarnings(brief.Warnings), nil
}
