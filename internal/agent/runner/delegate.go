package runner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	originField = "delegated"
	// maxWaiting bounds an agent's tasks that wait for subtasks. Each takes one of the stream's consumers.
	maxWaiting = 100
)

var errFound = errors.New("found")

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
func (j *Job) Delegate(ctx context.Context, subtask event.Task, modes []string) (event.Result, error) {
	if err := j.leaveSlot(); err != nil {
		return event.Result{}, err
	}
	origin, err := json.Marshal(Origin{Parent: j.ID, Depth: j.Origin.Depth + 1, Modes: modes})
	if err != nil {
		return event.Result{}, err
	}
	// The id follows from the request, so an agent that takes this job over finds the subtasks that exist.
	request := fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", subtask.Role, subtask.Subject, subtask.Description)))
	j.delegated[request]++
	subtask.ID = j.Name(fmt.Sprintf("%s-%d", request, j.delegated[request]))
	subtask.Scopes = j.Scopes
	subtask.Remember = j.Remember
	subtask.Extra = map[string]json.RawMessage{originField: origin}
	// A subtask stays with its parent's team.
	subtask.Tags = j.Tags
	subtask.AutoSearch.Tags = j.AutoSearch.Tags
	subtask.AutoSearch.ExcludeTags = j.AutoSearch.ExcludeTags

	if j.Delivery == 1 || !j.isKnown(ctx, subtask.ID) {
		if err := j.Publish(ctx, subtask.ID, subtask); err != nil {
			return event.Result{}, err
		}
	}
	j.Logger.Info("waiting for a subtask", "subtask", subtask.ID, "mode", subtask.Role)
	return j.awaitResult(ctx, subtask.ID)
}

func (j *Job) leaveSlot() error {
	if j.held == j.runner.waiting {
		return nil
	}
	select {
	case j.runner.waiting <- struct{}{}:
		j.release()
		j.held = j.runner.waiting
		return nil
	default:
		return fmt.Errorf("%d tasks on this agent are waiting for subtasks already: run more agents", maxWaiting)
	}
}

func (j *Job) isKnown(ctx context.Context, id string) bool {
	for _, kind := range []string{event.KindTask, event.KindResult} {
		if _, err := j.Client.Get(ctx, j.SessionID, event.Key{Kind: kind, ID: id}); err == nil {
			return true
		}
	}
	return false
}

func (j *Job) awaitResult(ctx context.Context, id string) (found event.Result, err error) {
	results := client.WatchConfig{Session: j.SessionID, Types: []string{"result"}, From: j.Brief.Seq + 1}
	err = j.Client.Watch(ctx, results, func(stored client.Event) error {
		if result, err := event.DecodeResult(stored.Data); err == nil && result.TaskID == id {
			found = result
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return found, nil
	}
	return event.Result{}, err
}
