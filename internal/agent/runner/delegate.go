package runner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	originField = "delegated"
	// maxWaiting bounds an agent's tasks that wait for subtasks, and lookEvery is how often each asks for the result.
	maxWaiting = 100
	lookEvery  = 250 * time.Millisecond
)

// Origin travels in a subtask's "delegated" field, so that its limits hold on whichever agent takes it.
type Origin struct {
	Parent string `json:"parent"`
	// Depth is 1 for the subtask of a user's task.
	Depth int `json:"depth"`
	// Modes lists the modes that the subtask and its own subtasks may have.
	Modes []string `json:"modes"`
}

func originOf(task event.Task) Origin {
	var origin Origin
	if json.Unmarshal(task.Extra[originField], &origin) != nil || origin.Depth < 1 {
		return Origin{} // absent, or a user's own field of that name
	}
	return origin
}

// Delegate publishes a subtask, for which it makes an id, and waits for its result. From then on the job takes no
// slot, so subtasks run even where every slot was taken by a parent.
func (j *Job) Delegate(ctx context.Context, subtask event.Task, modes []string) (event.Document, error) {
	if err := j.leaveSlot(); err != nil {
		return event.Document{}, err
	}
	origin, err := json.Marshal(Origin{Parent: j.ID, Depth: j.Origin.Depth + 1, Modes: modes})
	if err != nil {
		return event.Document{}, err
	}
	// The id follows from the request, so an agent that takes this job over finds the subtasks that exist.
	request := fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", subtask.Role, subtask.Subject, subtask.Description)))
	j.delegated[request]++
	subtask.ID = j.name(fmt.Sprintf("%s-%d", request, j.delegated[request]))
	// The parent's queue is sure to have an agent that allows the mode: this one. The parent decides what follows a failure.
	subtask.Queue = j.Queue
	subtask.MaxAttempts = 1
	subtask.Scopes = j.Scopes
	subtask.Remember = j.Remember
	subtask.Extra = map[string]json.RawMessage{originField: origin}
	// A subtask stays with its parent's team.
	subtask.Tags = j.Tags
	subtask.AutoSearch.Tags = j.AutoSearch.Tags
	subtask.AutoSearch.ExcludeTags = j.AutoSearch.ExcludeTags

	if err := j.publishUnlessKnown(ctx, subtask); err != nil {
		return event.Document{}, err
	}
	j.Logger.Info("waiting for a subtask", "subtask", subtask.ID, "mode", subtask.Role)
	return j.awaitResult(ctx, subtask.ID)
}

func (j *Job) leaveSlot() error {
	if j.place == j.runner.waiting {
		return nil
	}
	select {
	case j.runner.waiting <- struct{}{}:
		j.leave()
		j.place = j.runner.waiting
		return nil
	default:
		return fmt.Errorf("%d tasks on this agent are waiting for subtasks already: run more agents", maxWaiting)
	}
}

// publishUnlessKnown keeps a subtask that an earlier run published from running again.
func (j *Job) publishUnlessKnown(ctx context.Context, subtask event.Task) error {
	for _, kind := range []string{event.KindTask, event.KindResult} {
		if _, found, err := j.get(ctx, kind, subtask.ID); found || err != nil {
			return err
		}
	}
	return j.Publish(ctx, subtask.ID, subtask)
}

// awaitResult asks the workers, so that an agent needs no permission to read the stream.
func (j *Job) awaitResult(ctx context.Context, id string) (event.Document, error) {
	for {
		select {
		case <-ctx.Done():
			return event.Document{}, context.Cause(ctx)
		case <-time.After(lookEvery):
		}
		if result, found, err := j.get(ctx, event.KindResult, id); found || err != nil {
			return result, err
		}
	}
}
