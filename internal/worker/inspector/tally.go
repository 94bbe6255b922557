package inspector

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	tallyWindow = 10 * time.Minute
	// A page reads stepSeqs sequences at a time, newest first, until it has read keptAnswers or spent tallyTime.
	stepSeqs    = 2048
	tallyTime   = 2 * time.Second
	keptAnswers = 100_000
	// Up to fewTasks are read one by one, which costs the server less than a scan.
	fewTasks = 32
)

// answer is what the figures need of a ready or a rejected event. It holds no text.
type answer struct {
	journal.Position
	rejected, degraded bool
	// task is the sequence of a brief's task, and latency the time since it. Both are 0 for a task that waited.
	task    uint64
	latency time.Duration
}

// window is the namespace's answers of the last ten minutes, oldest first.
type window struct {
	answers []answer
	// newest is when the last event of any kind was stored.
	now, newest time.Time
	// since is set if there were too many to read, and says from when they are complete.
	since time.Time
}

// tally keeps a window between pages, so that each reads only what is new. It goes by the stream, not by a worker's
// metrics, so that every worker shows the same, also after a restart.
type tally struct {
	mu sync.Mutex
	window
	epoch   string
	through uint64
}

func (t *tally) update(ctx context.Context, stream *journal.Journal) (_ window, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tail, err := stream.Tail(ctx)
	if err != nil {
		return window{}, err
	}
	w, floor := t.window, t.through
	if w.now = stream.Stream.CachedInfo().TimeStamp; w.now.IsZero() {
		w.now = time.Now()
	}
	start := w.now.Add(-tallyWindow)
	if t.epoch != stream.Epoch || tail.Seq < floor || t.now.Before(start) {
		w = window{now: w.now}
		if floor, err = stream.SeqAt(ctx, start); err != nil {
			return window{}, err
		}
	}
	if err := w.extend(ctx, stream, floor, tail.Seq); err != nil {
		return window{}, err
	}
	w.trim(start)
	w.newest = stream.Stream.CachedInfo().State.LastTime
	t.window, t.epoch, t.through = w, stream.Epoch, tail.Seq
	return w, nil
}

// extend adds the answers between two sequences. If it cannot read back that far, it keeps only what it has read.
func (w *window) extend(ctx context.Context, stream *journal.Journal, floor, through uint64) error {
	var fresh []answer
	for started := time.Now(); through > floor && len(fresh) < keptAnswers && time.Since(started) < tallyTime; {
		after := through - min(stepSeqs, through-floor)
		step, err := readAnswers(ctx, stream, after, through)
		if err != nil {
			return err
		}
		fresh, through = append(step, fresh...), after
	}
	if through <= floor {
		w.answers = append(w.answers, fresh...)
		return nil
	}
	first, _, err := stream.Next(ctx, ">", through)
	w.answers, w.since = fresh, first.Time
	return err
}

func (w *window) trim(start time.Time) {
	for len(w.answers) > 0 && w.answers[0].Time.Before(start) {
		w.answers = w.answers[1:]
	}
	if excess := len(w.answers) - keptAnswers; excess > 0 {
		w.answers, w.since = w.answers[excess:], w.answers[excess].Time
	}
	if w.since.Before(start) {
		w.since = time.Time{}
	}
}

func readAnswers(ctx context.Context, stream *journal.Journal, after, through uint64) (answers []answer, err error) {
	span := journal.Range{Subjects: stream.Namespace.Events([]string{subject.Ready, subject.Rejected}, "*"), After: after, Through: through}
	err = stream.Scan(ctx, span, func(record journal.Record) error {
		if kind, _ := stream.Namespace.Split(record.Subject); kind == subject.Rejected {
			answers = append(answers, answer{Position: record.Position, rejected: true})
		} else if a, ok := readReady(record); ok {
			answers = append(answers, a)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return answers, addLatencies(ctx, stream, answers)
}

// readReady reads the task as the worker did, in whichever spelling it came, and passes over the brief's text.
func readReady(record journal.Record) (a answer, ok bool) {
	var task event.Task
	if task.UnmarshalJSON(record.Data) != nil {
		return a, false
	}
	brief := gjson.GetBytes(record.Data, "brief")
	seq := brief.Get("seq").Uint()
	a = answer{Position: record.Position, degraded: brief.Get("degraded").Bool()}
	if !task.Waits() {
		a.task = seq
	}
	return a, seq != 0
}

// addLatencies reads when the answers' tasks were stored. Tasks that are near each other in the stream share a scan.
func addLatencies(ctx context.Context, stream *journal.Journal, answers []answer) error {
	var seqs []uint64
	stored := map[uint64]time.Time{}
	for _, a := range answers {
		if a.task != 0 {
			seqs = append(seqs, a.task)
		}
	}
	slices.Sort(seqs)
	for len(seqs) > 0 {
		near, _ := slices.BinarySearch(seqs, seqs[0]+4*stepSeqs)
		if near <= fewTasks {
			task, found, err := stream.At(ctx, seqs[0])
			if err != nil {
				return err
			}
			near = 1
			if found {
				stored[task.Seq] = task.Time
			}
		} else {
			span := journal.Range{Subjects: stream.Namespace.Filters(subject.Created), After: seqs[0] - 1, Through: seqs[near-1], HeadersOnly: true}
			if err := stream.Scan(ctx, span, func(task journal.Record) error { stored[task.Seq] = task.Time; return nil }); err != nil {
				return err
			}
		}
		seqs = seqs[near:]
	}
	for n, a := range answers {
		if at, found := stored[a.task]; found {
			answers[n].latency = a.Time.Sub(at)
		}
	}
	return nil
}
