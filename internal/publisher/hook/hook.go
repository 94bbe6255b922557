// Package hook serves the hooks of Claude Code and Codex, which speak the same JSON, and enters itself in their settings.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/publisher/history/transcript"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// The events that are served.
const (
	startEvent   = "SessionStart"
	promptEvent  = "UserPromptSubmit"
	stopEvent    = "Stop"
	failureEvent = "StopFailure"
	compactEvent = "PreCompact"
	endEvent     = "SessionEnd"
)

var servedEvents = []string{startEvent, promptEvent, stopEvent, failureEvent, compactEvent, endEvent}

// Config says where a hook's chat is remembered.
type Config struct {
	// Session defaults to that of the repository in which the chat runs.
	Session string
	// Scopes and Options apply to every brief.
	Scopes  []string
	Options event.Options
	// Connect is called once at most. Server tells it apart from other servers.
	Connect func() (*nats.Conn, error)
	Client  client.Config
	Server  string
	// Deadline bounds the whole hook.
	Deadline time.Duration
	// Refresh, if set, is called when the project may have changed. It must not wait.
	Refresh func(p project.Project, session string)
}

// call is one run of the hook.
type call struct {
	Config
	input gjson.Result
	chat  *chat

	conn    *nats.Conn
	connErr error
	// isForgotten reads the session's forgets when it is first called, and forgetsErr then says if that failed.
	isForgotten func(transcript.Reference) bool
	forgetsErr  error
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
	name := c.field("hook_event_name")
	if !slices.Contains(servedEvents, name) {
		return "", fmt.Errorf("the hook has nothing to do for %.50q, only for %s", name, strings.Join(servedEvents, ", "))
	}
	if os.Getenv("TASKBRIEF_RUN_TASK") != "" {
		return "", errors.New("an agent runs this chat: its task has a brief, and gets a result")
	}
	defer func() { c.conn.Close() }()
	// Claude Code's cwd follows its shell, also into a submodule.
	repository := project.Find(cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), c.field("cwd")))
	if c.Session == "" {
		c.Session = repository.Session(ctx, c.Server, c.openStream)
	}
	if c.Refresh != nil && name != compactEvent {
		c.Refresh(repository, c.Session)
	}
	// A subagent of Codex has its parent's session_id, and a context of its own.
	c.chat = loadChat(c.Server, c.Session, c.field("session_id"), c.field("agent_id"))
	c.isForgotten = c.readForgets(ctx)
	switch name {
	case promptEvent:
		return c.briefPrompt(ctx)
	case stopEvent, failureEvent:
		return "", c.storeTurns(ctx, name == stopEvent)
	case endEvent:
		if !c.chat.isNew { // or it was only opened
			return "", c.storeTurns(ctx, false)
		}
	case compactEvent:
		return "", c.storePruned(ctx)
	}
	return "", nil
}

// forSideStep bounds a step that the hook can do without, so that time is left for the rest.
func (c *call) forSideStep(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.Deadline/2)
}

func (c *call) connect() (*client.Client, error) {
	if c.conn == nil && c.connErr == nil {
		c.conn, c.connErr = c.Connect()
	}
	if c.connErr != nil {
		return nil, c.connErr
	}
	return client.New(c.conn, c.Client)
}

func (c *call) openStream(ctx context.Context) (*journal.Journal, error) {
	if _, err := c.connect(); err != nil {
		return nil, err
	}
	return journal.FindIn(ctx, c.conn, subject.Domain(c.Client.Domain), subject.Namespace(c.Client.Namespace))
}

func (c *call) field(name string) string { return strings.TrimSpace(c.input.Get(name).String()) }

func (c *call) publish(ctx context.Context, events []client.Outgoing) error {
	if len(events) == 0 {
		return nil
	}
	publisher, err := c.connect()
	if err != nil {
		return err
	}
	_, err = publisher.PublishAll(ctx, events, nil)
	return err
}
