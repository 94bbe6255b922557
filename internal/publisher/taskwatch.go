package publisher

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// taskWatch collects which of some tasks the session's events have named, so that one query can look at them all.
type taskWatch struct {
	changed chan struct{}
	failed  chan error
	stop    func()
	watched map[string]bool

	mu    sync.Mutex
	named map[string]news
}

// news is what events say of a task that its state does not.
type news struct {
	// remark says why it is no longer running.
	remark    string
	rejection event.Rejected
}

func watchTasks(ctx context.Context, c *client.Client, session string, ids []string, after uint64) *taskWatch {
	w := &taskWatch{changed: make(chan struct{}, 1), failed: make(chan error, 1), watched: map[string]bool{}, named: map[string]news{}}
	for _, id := range ids {
		w.watched[id] = true
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	w.stop = func() {
		cancel()
		watching.Wait()
	}
	types := []string{subject.Created, subject.Ready, subject.Rejected, subject.Claim, subject.Result, subject.Forget}
	watching.Go(func() {
		w.failed <- c.Watch(ctx, client.WatchConfig{Session: session, Types: types, From: after + 1}, func(e client.Event) error {
			w.read(e)
			return nil
		})
	})
	return w
}

// read passes over an event that it cannot decode, which names no task.
func (w *taskWatch) read(e client.Event) {
	switch e.Type {
	case subject.Ready:
		var task event.Task
		_ = json.Unmarshal(e.Data, &task)
		w.add(task.ID, news{})
	case subject.Rejected:
		var rejection event.Rejected
		_ = json.Unmarshal(e.Data, &rejection)
		w.add(rejection.ID, news{rejection: rejection})
	case subject.Claim:
		var claim event.ClaimEvent
		var n news
		_ = json.Unmarshal(e.Data, &claim)
		if claim.Type != event.Claimed && !claim.Undelivered {
			n.remark = describeClaim(claim)
		}
		w.add(claim.TaskID, n)
	default:
		input, _ := inbound.ParseBody(e.Type, e.Session, e.Data)
		key, _ := document.KeyOf(e.Seq, input)
		forget, _ := input.(event.Forget)
		w.add(cmp.Or(key.ID, forget.ID), news{})
		if forget.All {
			for id := range w.watched {
				w.add(id, news{})
			}
		}
	}
}

func (w *taskWatch) add(id string, n news) {
	if !w.watched[id] {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.named[id]
	w.named[id] = news{cmp.Or(n.remark, before.remark), cmp.Or(n.rejection, before.rejection)}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// take returns the tasks that have been named since the call before.
func (w *taskWatch) take() map[string]news {
	w.mu.Lock()
	defer w.mu.Unlock()
	named := w.named
	w.named = map[string]news{}
	return named
}
