package waiting

import (
	"context"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// guess tells from the log which answers have left the stream. It stands in for a checkpoint that a restore did not bring
// back, or that an earlier release did not keep. A wait counts as answered if it had ended before
//
//   - a result for its task, which therefore ran;
//   - an erasure in its session that is complete, and so came after [Room.Flush]; or
//   - the time up to which answers have expired.
type guess struct {
	// tasksThrough and recordsThrough are how far inputs have been acknowledged.
	tasksThrough, recordsThrough uint64
	expiredBefore                time.Time
	answered                     map[uint64]bool
}

func (r *Room) guessAnswered(ctx context.Context, tasks []found) (_ map[uint64]bool, err error) {
	if len(tasks) == 0 || r.Journal.Adopted {
		return nil, nil
	}
	g := guess{answered: map[uint64]bool{}}
	if g.tasksThrough, err = answer.Tasks.StartOf(ctx, r.Journal); err != nil {
		return nil, err
	}
	if g.recordsThrough, err = answer.Records.StartOf(ctx, r.Journal); err != nil {
		return nil, err
	}
	if g.expiredBefore, err = r.expiredBefore(ctx); err != nil {
		return nil, err
	}
	read := map[string]bool{}
	for _, task := range tasks {
		if task.input != nil && task.at.Seq <= g.tasksThrough && !read[task.session] {
			read[task.session] = true
			if err := g.read(func(apply func(step)) error { return r.replay(ctx, task.session, r.started, apply) }); err != nil {
				return nil, err
			}
		}
	}
	return g.answered, nil
}

// read goes through one session.
func (g *guess) read(replay func(apply func(step)) error) error {
	ended := map[string][]uint64{}
	confirm := func(id string) {
		for _, seq := range ended[id] {
			g.answered[seq] = seq <= g.tasksThrough
		}
		delete(ended, id)
	}
	session := newGraph(func(w *wait, _ Cause, by journal.Position) {
		if ended[w.node.id] = append(ended[w.node.id], w.seq); by.Time.Before(g.expiredBefore) {
			confirm(w.node.id)
		}
	})
	err := replay(func(next step) {
		if result, isResult := next.input.(event.Result); isResult {
			confirm(result.TaskID)
		}
		session.apply(next, false)
		if forget, _ := next.input.(event.Forget); forget.Erase && next.at.Seq <= g.recordsThrough {
			for id := range ended {
				confirm(id)
			}
		}
	})
	session.expire(g.expiredBefore)
	return err
}

// expiredBefore returns a time before which answers are old enough to have expired, and the stream holds none.
func (r *Room) expiredBefore(ctx context.Context) (time.Time, error) {
	if r.OutputTTL <= 0 {
		return time.Time{}, nil
	}
	oldest, stored, err := r.Journal.Next(ctx, r.Journal.Namespace.Event(subject.Ready, "*"), 0)
	if !stored {
		oldest.Time = r.started.Time // no answer is newer than the stream's last event
	}
	if before := r.Journal.Now().Add(-r.OutputTTL); before.Before(oldest.Time) {
		return before, err
	}
	return oldest.Time, err
}
