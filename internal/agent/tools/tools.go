// Package tools holds what a model can do, and the modes that limit it.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/agent/chat"
	"github.com/taskbrief/taskbrief/internal/agent/runner"
	"github.com/taskbrief/taskbrief/internal/cli/toolschema"
)

// Tool is something that a model can call.
type Tool struct {
	chat.Tool
	Needs Access
	// Recorded says that its output is news to the session's memory, and not something read from it.
	Recorded bool
	// Run may return output together with an error.
	Run func(ctx context.Context, task *Task, arguments json.RawMessage) (string, error)
	// withheld says why this task cannot have the tool although its mode could, or returns "".
	withheld func(task *Task) string
}

// Box holds an agent's tools and the limits on them. Tasks share it.
type Box struct {
	Workspace *Workspace
	// Extra holds the tools of MCP servers.
	Extra []Tool

	AllowCommands bool
	// Environment is that of commands.
	Environment []string
	// CallTimeout bounds a command, and MaxOutputBytes what is kept of its output.
	CallTimeout    time.Duration
	MaxOutputBytes int

	MaxDepth, MaxSubtasks int
}

// Task is one task's use of a [Box].
type Task struct {
	*Box
	Job  *runner.Job
	Mode Mode
	// Modes lists those that its subtasks may have.
	Modes []string
	// Room is how many bytes of the next output the model will see.
	Room int

	// Changed lists the files that the task has written.
	Changed []string
	// Completion is set once the model has ended the task.
	Completion *Completion
	subtasks   int
}

// ErrMistake marks the error of a call that was wrong in itself, as against one that met a failure.
var ErrMistake = errors.New("mistake")

type mistake struct{ error }

func (mistake) Is(target error) bool { return target == ErrMistake }

func mistakef(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// All lists every tool, whoever may use it.
func (b *Box) All() []Tool {
	builtIn := []Tool{readFile, listFiles, writeFile, editFile, executeCommand, codebaseSearch, searchLearnings, newTask, attemptCompletion}
	return append(builtIn, b.Extra...)
}

// Offered describes the tools that the task may use.
func (t *Task) Offered() (offered []chat.Tool) {
	for _, tool := range t.All() {
		if t.refusal(tool) == "" {
			offered = append(offered, tool.Tool)
		}
	}
	return offered
}

// Call runs a tool, if the task may use it. Every call passes here, whatever the model was offered.
func (t *Task) Call(ctx context.Context, call chat.Call) (output string, recorded bool, err error) {
	all := t.All()
	at := slices.IndexFunc(all, func(tool Tool) bool { return tool.Name == call.Name })
	if at < 0 {
		return "", false, mistakef("there is no tool %.64q: use one of %s", call.Name, t.offeredNames())
	}
	tool := all[at]
	if reason := t.refusal(tool); reason != "" {
		return "", false, mistakef("%s is not allowed %s: use one of %s", tool.Name, reason, t.offeredNames())
	}
	arguments := json.RawMessage(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	if err := checkRequired(tool, arguments); err != nil {
		return "", false, err
	}
	output, err = tool.Run(ctx, t, arguments)
	return output, tool.Recorded && !errors.Is(err, ErrMistake), err
}

func (t *Task) refusal(tool Tool) string {
	switch {
	case !t.Mode.allows(tool.Needs):
		return fmt.Sprintf("in %s mode, which %s", t.Mode.Name, t.Mode.Limits)
	case tool.withheld != nil:
		return tool.withheld(t)
	}
	return ""
}

func (t *Task) offeredNames() string {
	var names []string
	for _, tool := range t.Offered() {
		names = append(names, tool.Name)
	}
	return strings.Join(names, ", ")
}

func checkRequired(tool Tool, arguments json.RawMessage) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &given); err != nil {
		return mistakef("the arguments of %s are not a JSON object: %w", tool.Name, err)
	}
	required, _ := tool.Schema["required"].([]any)
	for _, name := range required {
		// An absent content must not be taken for an empty one, which would wipe a file.
		if value := given[fmt.Sprint(name)]; value == nil || string(value) == "null" && tool.Schema["additionalProperties"] == false {
			return mistakef("%s needs the argument %q", tool.Name, name)
		}
	}
	return nil
}

// define completes a tool from a function. The fields of its last parameter are the tool's arguments: their
// jsonschema tags describe them, and those without omitempty are required.
func define[Arguments any](tool Tool, name, description string, run func(context.Context, *Task, Arguments) (string, error)) Tool {
	tool.Name, tool.Description, tool.Schema = name, description, schemaOf[Arguments]()
	tool.Run = func(ctx context.Context, task *Task, encoded json.RawMessage) (string, error) {
		var arguments Arguments
		if err := json.Unmarshal(encoded, &arguments); err != nil {
			return "", mistakef("the arguments do not fit %s: %w", name, err)
		}
		return run(ctx, task, arguments)
	}
	return tool
}

func schemaOf[Arguments any]() (schema map[string]any) {
	encoded, err := json.Marshal(toolschema.For[Arguments]())
	if err == nil {
		err = json.Unmarshal(encoded, &schema)
	}
	if err != nil {
		panic(err)
	}
	return schema
}

// texts is a list, for which models also write its only item.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	var only string
	if json.Unmarshal(data, &only) == nil {
		*t = texts{only}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(t))
}
