package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxSubjectBytes = 200
	// maxMessageBytes keeps a subtask's ready event well within a message, so that no worker rejects it.
	maxMessageBytes = 64 << 10
)

// Completion is how a model ends its task.
type Completion struct {
	Result string `json:"result" jsonschema:"what you did and found, complete in itself: later tasks read only this"`
	Failed bool   `json:"failed,omitempty" jsonschema:"true if the task could not be done"`
	// Value and Supersedes go into the result.
	Value      jsonText `json:"value,omitempty" jsonschema:"JSON for programs to read, only if the task asks for a value"`
	Supersedes texts    `json:"supersedes,omitempty" jsonschema:"the ids of earlier results or notes that this result shows to be wrong or out of date"`
}

// jsonText is offered as a text, since some APIs refuse an argument without a type. Models also write the JSON itself.
type jsonText string

func (t *jsonText) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = jsonText(data)
	}
	return nil
}

// CompletionTool is the name of the tool that ends a task.
const CompletionTool = "attempt_completion"

var attemptCompletion = define(Tool{}, CompletionTool,
	"Ends the task with its result.",
	func(_ context.Context, task *Task, arguments Completion) (string, error) {
		if arguments.Result = strings.TrimSpace(arguments.Result); arguments.Result == "" {
			return "", mistakef("result is empty: say what you did and found")
		}
		value := strings.TrimSpace(string(arguments.Value))
		if value != "" && !json.Valid([]byte(value)) {
			return "", mistakef("value is not JSON: put a text in double quotes, or leave it out")
		}
		task.Completion = &arguments
		task.Job.Value = json.RawMessage(value)
		for _, id := range arguments.Supersedes {
			task.Job.Supersedes = append(task.Job.Supersedes, event.Key{ID: id})
		}
		return "", nil
	})

var newTask = define(Tool{Needs: Delegate, withheld: pastMaxDepth}, "new_task",
	"Gives a subtask to another agent, and waits for its result.",
	func(ctx context.Context, task *Task, arguments struct {
		Mode    string `json:"mode" jsonschema:"the mode that it runs in"`
		Message string `json:"message" jsonschema:"a short title, and then on new lines all that it needs: it does not see this conversation"`
	}) (string, error) {
		mode, message := strings.ToLower(strings.TrimSpace(arguments.Mode)), strings.TrimSpace(arguments.Message)
		switch modes := task.SubtaskModes(); {
		case !slices.Contains(modes, mode):
			return "", mistakef("the mode %.32q is not allowed for this subtask: use one of %s", mode, strings.Join(modes, ", "))
		case message == "" || len(message) > maxMessageBytes:
			return "", mistakef("message must have 1 to %d bytes", maxMessageBytes)
		case task.subtasks >= task.MaxSubtasks:
			return "", mistakef("this task has had its %d subtasks: end it with %s", task.MaxSubtasks, CompletionTool)
		}
		task.subtasks++
		subtask := event.Task{Role: mode, Description: message}
		if title, rest, _ := strings.Cut(message, "\n"); len(title) <= maxSubjectBytes {
			subtask.Subject, subtask.Description = title, strings.TrimSpace(rest)
		}
		result, err := task.Job.Delegate(ctx, subtask, task.Modes)
		if err == nil && result.Failed {
			err = errors.New("the subtask failed")
		}
		return result.Content, err
	})

func pastMaxDepth(task *Task) string {
	if task.Job.Origin.Depth < task.MaxDepth {
		return ""
	}
	return fmt.Sprintf("at a depth of %d subtasks", task.MaxDepth)
}

// SubtaskModes leaves the orchestrator out of the task's modes where it would be too deep to delegate.
func (t *Task) SubtaskModes() []string {
	return slices.DeleteFunc(slices.Clone(t.Modes), func(name string) bool {
		mode, _ := FindMode(name)
		return mode.allows(Delegate) && t.Job.Origin.Depth+1 >= t.MaxDepth
	})
}
