package waiting

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// found is a task from before the worker started, which asks to wait and has no answer in the stream.
type found struct {
	step
	session string
}

// recover finds the unanswered tasks from before the worker started: those of the checkpoint, and those stored since.
func (r *Room) recover(ctx context.Context) error {
	// How far the tasks had been acknowledged when answers were last removed, by any release. It is read first, because a
	// task that was held back by then has a checkpoint by now.
	var finished uint64
	if err := r.Journal.Note(ctx, answer.Tasks.Name, &finished); err != nil {
		return err
	}
	from, err := r.readCheckpoint(ctx)
	if err != nil {
		return err
	}
	if from == nil { // no worker has held a task back, so those tasks were answered
		if from = new(checkpoint); finished <= r.started.Seq { // or else it is from before a restore
			from.Through = finished
		}
	}
	answered := roaring64.New()
	if err := r.scanAnswers(ctx, from.Through, r.started.Seq, answered.Add); err != nil {
		return err
	}
	listed := slices.DeleteFunc(from.seqs(), func(seq uint64) bool { return seq > r.started.Seq || answered.Contains(seq) })
	tasks, err := r.readTasks(ctx, listed)
	if err != nil {
		return err
	}
	if from.Through < r.started.Seq {
		since := journal.Range{Subjects: r.Journal.Namespace.Filters(subject.Created), After: from.Through, Through: r.started.Seq}
		err = r.Journal.Scan(ctx, since, func(record journal.Record) error {
			if task := r.find(record); task.input != nil && !answered.Contains(record.Seq) {
				tasks = append(tasks, task)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	stirred, err := r.sessionsWithResults(ctx, tasks, from.Through)
	if err != nil {
		return err
	}
	var answeredOnce map[uint64]bool
	if from.Through == 0 || finished > from.Through {
		if answeredOnce, err = r.guessAnswered(ctx, tasks); err != nil {
			return err
		}
	}

	r.progress = progress{scanned: r.started.Seq, known: min(from.Through, r.started.Seq)}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, each := range tasks {
		if task, waits := each.waitingTask(); waits && !answeredOnce[each.at.Seq] {
			r.admit(each.at.Seq, each.session, task, each.at.Seq > from.Through)
			if s := r.sessions[each.session]; s.owned && (stirred[s.id] || deadlineOf(each.at, task).Before(r.Journal.Now())) {
				r.schedule(s)
			}
		}
	}
	return nil
}

// sessionsWithResults finds the sessions that have had a result since a sequence. Their graphs are read first.
func (r *Room) sessionsWithResults(ctx context.Context, tasks []found, after uint64) (map[string]bool, error) {
	sessions, ns := map[string]bool{}, r.Journal.Namespace
	if len(tasks) == 0 {
		return nil, nil
	}
	results := journal.Range{Subjects: []string{ns.Event(subject.Result, "*")}, After: max(after, tasks[0].at.Seq), Through: r.started.Seq, HeadersOnly: true}
	return sessions, r.Journal.Scan(ctx, results, func(record journal.Record) error {
		_, session := ns.Split(record.Subject)
		sessions[session] = true
		return nil
	})
}

func (r *Room) readTasks(ctx context.Context, seqs []uint64) ([]found, error) {
	const atOnce = 16
	tasks := make([]found, len(seqs))
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(atOnce)
	for i, seq := range seqs {
		requests.Go(func() error {
			record, stored, err := r.Journal.At(ctx, seq)
			if stored {
				tasks[i] = r.find(record)
			}
			return err
		})
	}
	return tasks, requests.Wait()
}

// find returns nothing for a task that does not ask to wait.
func (r *Room) find(record journal.Record) found {
	if !mayWait(record.Data) {
		return found{}
	}
	next, _ := r.stepOf(record)
	if _, waits := next.waitingTask(); !waits {
		return found{}
	}
	return found{step: next, session: inbound.Session(r.Journal.Namespace, record)}
}
