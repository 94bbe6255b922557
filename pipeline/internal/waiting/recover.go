package waiting

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// recover finds the unanswered tasks from before the worker started: those of the checkpoint, and those stored since.
func (t *Tracker) recover(ctx context.Context) error {
	// How far the tasks had been acknowledged when answers were last removed. It is read first, because a task that was
	// held back by then has a checkpoint by now.
	var finished uint64
	if err := t.journal.Note(ctx, answer.Tasks.Name, &finished); err != nil {
		return err
	}
	from, err := t.readCheckpoint(ctx)
	if err != nil {
		return err
	}
	if from == nil {
		from = &checkpoint{}
		if finished <= t.started.Seq { // or else it is from before a restore
			from.Through = finished
		}
	}
	tasks, err := t.readUnanswered(ctx, from)
	if err == nil && !t.journal.Adopted && (from.Through == 0 || finished > from.Through) {
		tasks, err = t.withoutPresumedAnswered(ctx, tasks)
	}
	if err != nil {
		return err
	}
	t.progress = progress{scanned: t.started.Seq, known: min(from.Through, t.started.Seq)}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, task := range tasks {
		t.add(task, task.Seq > from.Through)
	}
	t.recoveredIn = bySession(tasks)
	maps.DeleteFunc(t.recoveredIn, func(id string, _ []uint64) bool { return !t.shard.Owns(id) })
	return nil
}

func bySession(tasks []*task) map[string][]uint64 {
	seqs := map[string][]uint64{}
	for _, task := range tasks {
		seqs[task.session] = append(seqs[task.session], task.Seq)
	}
	return seqs
}

// readUnanswered returns the tasks that ask to wait, and have no answer in the stream nor by the checkpoint.
func (t *Tracker) readUnanswered(ctx context.Context, from *checkpoint) (tasks []*task, err error) {
	answered := roaring64.New()
	if err := t.scanAnswers(ctx, from.Through, t.started.Seq, answered.Add); err != nil {
		return nil, err
	}
	take := func(record journal.Record) error {
		if answered.Contains(record.Seq) {
			return nil
		}
		if task := waitingTask(inbound.Read(t.journal.Namespace, record)); task != nil {
			tasks = append(tasks, task)
		}
		return nil
	}
	listed := slices.DeleteFunc(from.seqs(), func(seq uint64) bool { return seq > t.started.Seq || answered.Contains(seq) })
	if err := t.journal.Each(ctx, listed, take); err != nil || from.Through >= t.started.Seq {
		return tasks, err
	}
	since := journal.Range{Subjects: t.journal.Namespace.Filters(subject.Created), After: from.Through, Through: t.started.Seq}
	err = t.journal.Scan(ctx, since, take)
	return tasks, err
}

// withoutPresumedAnswered stands in for a checkpoint that a restore did not bring back. An acknowledged task whose answer
// is not in the stream counts as answered if its wait ended before
//
//   - a result for it, so that it ran;
//   - an erasure in its session that is complete, and so came after [Tracker.Flush]; or
//   - the time up to which answers have expired.
func (t *Tracker) withoutPresumedAnswered(ctx context.Context, tasks []*task) ([]*task, error) {
	if len(tasks) == 0 {
		return nil, nil
	}
	tasksThrough, err := answer.Tasks.StartOf(ctx, t.journal)
	if err != nil {
		return nil, err
	}
	recordsThrough, err := answer.Records.StartOf(ctx, t.journal)
	if err != nil {
		return nil, err
	}
	expiredBefore, err := t.expiredBefore(ctx)
	if err != nil {
		return nil, err
	}
	acknowledged := bySession(slices.DeleteFunc(slices.Clone(tasks), func(task *task) bool { return task.Seq > tasksThrough }))
	if err := t.config.Sessions.Preload(ctx, slices.Collect(maps.Keys(acknowledged))); err != nil {
		return nil, err
	}
	answered := map[uint64]bool{}
	for id, seqs := range acknowledged {
		err := t.config.Sessions.ReadState(ctx, id, journal.Position{Seq: t.started.Seq}, func(state *session.State) {
			for _, seq := range seqs {
				wait, _ := state.Wait(seq)
				task, _ := state.Task(wait.TaskID)
				ran := task.ResultSeq > max(seq, wait.EndedBy.Seq)
				flushed := state.LastErasure() >= max(seq, wait.EndedBy.Seq) && state.LastErasure() <= recordsThrough
				expired := cmp.Or(wait.EndedBy.Time, wait.Deadline).Before(expiredBefore)
				answered[seq] = wait.HasEnded() && (ran || flushed) || expired
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(tasks, func(task *task) bool { return answered[task.Seq] }), nil
}

// expiredBefore returns a time before which answers are old enough to have expired, and the stream holds none.
func (t *Tracker) expiredBefore(ctx context.Context) (time.Time, error) {
	if t.config.OutputTTL <= 0 {
		return time.Time{}, nil
	}
	oldest, stored, err := t.journal.Next(ctx, t.journal.Namespace.Event(subject.Ready, "*"), 0)
	if !stored {
		oldest.Time = t.started.Time // no answer is newer than the stream's last event
	}
	if before := t.journal.Now().Add(-t.config.OutputTTL); before.Before(oldest.Time) {
		return before, err
	}
	return oldest.Time, err
}

// findEnded reads the sessions of the recovered tasks, which also starts the timers of their limits.
func (t *Tracker) findEnded(ctx context.Context) error {
	t.mu.Lock()
	ids := slices.Collect(maps.Keys(t.recoveredIn))
	t.mu.Unlock()
	if err := t.config.Sessions.Preload(ctx, ids); err != nil {
		return err
	}
	for _, id := range ids {
		if err := t.checkSession(ctx, id, t.config.Sessions.Position()); err != nil {
			return err
		}
	}
	return nil
}
