package publisher

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/rpc"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// claimPatience is how long a task may be ready before a run asks whether its queue has agents.
const claimPatience = 3 * time.Second

// noteUnclaimed says of each queue, once, that its tasks are ready and no agent is at work on it, or will ever get them.
func (r *graphRun) noteUnclaimed(ctx context.Context) {
	ready := map[string][]string{}
	for _, task := range r.order {
		if task.State == event.StateReady && !r.passedOver[task.Queue] && time.Since(task.since) > claimPatience/2 {
			ready[task.Queue] = append(ready[task.Queue], task.ID)
		}
	}
	if len(ready) == 0 {
		return
	}
	queues, err := r.readQueues(ctx)
	if err != nil {
		return // the next check asks again
	}
	for _, name := range slices.Sorted(maps.Keys(ready)) {
		queue, exists := queues[name]
		isOnlyDelayed := queue.Ready == 0 && queue.Delayed > 0
		switch {
		case exists && queue.Ready+queue.Delayed == 0:
			r.notePassedOver(ctx, name, ready[name])
		case queue.Running == 0 && !isOnlyDelayed && !r.unclaimed[name]:
			r.unclaimed[name] = true
			r.note("no agent has claimed %s from the queue %q: check that one runs with --queue %[2]s", someOf(ready[name]), name)
		}
	}
}

// notePassedOver is for tasks that were ready while their queue had none. It looks again, as they may just have been claimed.
func (r *graphRun) notePassedOver(ctx context.Context, queue string, ids []string) {
	g, err := r.readGraph(ctx, ids...)
	ids = slices.DeleteFunc(ids, func(id string) bool {
		now := g.task(id)
		return now.State != event.StateReady || now.isBlocked() || now.Seq != r.tasks[id].Seq
	})
	if err == nil && len(ids) > 0 {
		r.passedOver[queue] = true
		r.note("the queue %q began after %s, and hands out no task that is too old for --output-ttl or --only-new: "+
			"cancel what should still run, and then add --retry", queue, someOf(ids))
	}
}

// readQueues does not page through the sessions, as the client's status does.
func (a *app) readQueues(ctx context.Context) (map[string]event.QueueStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	data, err := rpc.Call(ctx, a.conn, a.connection.Namespace.Query("status", ""), []byte(`{"limit":1}`))
	if err != nil {
		return nil, err
	}
	var status event.Status
	err = json.Unmarshal(data, &status)
	queues := map[string]event.QueueStatus{}
	for _, queue := range status.Queues {
		queues[queue.Name] = queue
	}
	return queues, err
}
