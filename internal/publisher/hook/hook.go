// Package hook serves the hooks of Claude Code and Codex, which speak the same JSON, and enters itself in their settings.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// The events that are served.
const (
	promptEvent  = "UserPromptSubmit"
	stopEvent    = "Stop"
	compactEvent = "PreCompact"
)

// Config says where a hook's chat is remembered.
type Config struct {
	// Session defaults to that of the repository in which the chat runs.
	Session string
	// Scopes and Options apply to every brief.
	Scopes  []string
	Options event.Options
	// Connect is called once at most. Server tells it apart from other servers.
	Connect func() (c *client.Client, disconnect func(), err error)
	Server  string
	// Deadline bounds the whole hook.
	Deadline time.Duration
}

// call is one run of the hook.
type call struct {
	Config
	input gjson.Result
	chat  *chat
}

// Serve reads one event and writes its answer, if it has one. It returns by the deadline whatever is stuck, since a
// person is waiting. An error is for whoever debugs the hook: the tool should go on without it.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, config.Deadline)
	defer cancel()
	c, done := &call{Config: config}, make(chan error, 1)
	var brief string
	go func() {
		done <- fault.Catch(func() (err error) {
			brief, err = c.handle(ctx, in)
			return err
		})
	}()
	select {
	case err := <-done:
		if err != nil || brief == "" {
			return err
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	answer, err := plainjson.Marshal(map[string]any{"hookSpecificOutput": map[string]string{"hookEventName": promptEvent, "additionalContext": brief}})
	if err == nil {
		_, err = out.Write(append(answer, '\n'))
	}
	if err != nil {
		return err
	}
	return c.chat.save() // only now has the chat been told
}

func (c *call) handle(ctx context.Context, in io.Reader) (brief string, err error) {
	file, err := textfile.Read("standard input", in)
	if err != nil && !errors.Is(err, textfile.ErrNotUTF8) {
		return "", err
	}
	c.input = gjson.ParseBytes(file.Text)
	if !gjson.ValidBytes(file.Text) || c.field("hook_event_name") == "" {
		return "", errors.New("standard input is no hook event: it needs a JSON object with hook_event_name")
	}
	if c.Session == "" {
		// Claude Code's cwd follows its shell, also into a submodule.
		c.Session = project.Find(cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), c.field("cwd"))).Session()
	}
	// A subagent of Codex has its parent's session_id, and a context of its own.
	c.chat = loadChat(c.Server, c.Session, c.field("session_id"), c.field("agent_id"))
	switch c.field("hook_event_name") {
	case promptEvent:
		return c.briefPrompt(ctx)
	case stopEvent:
		return "", c.storeTurns(ctx)
	case compactEvent:
		return "", c.storePruned(ctx)
	}
	return "", fmt.Errorf("the hook has nothing to do for %.50q, only for %s", c.field("hook_event_name"), strings.Join(servedEvents, ", "))
}

func (c *call) field(name string) string { return strings.TrimSpace(c.input.Get(name).String()) }

// publish stores events in the session.
func (c *call) publish(ctx context.Context, inputs []event.Input) error {
	if len(inputs) == 0 {
		return nil
	}
	publisher, disconnect, err := c.Connect()
	if err != nil {
		return err
	}
	defer disconnect()
	events := make([]client.Outgoing, len(inputs))
	for i, input := range inputs {
		events[i] = client.Outgoing{Session: c.Session, Input: input}
	}
	_, err = publisher.PublishAll(ctx, events, nil)
	return err
}
