package inspector

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	figuresWindow = 10 * time.Minute
	// The figures cover at most the newest readSeqs events, and the latencies the newest timedBriefs.
	readSeqs    = 10_000
	timedBriefs = 500
)

// timedBrief is a ready event, and the time since its task was stored.
type timedBrief struct {
	journal.Position
	Latency time.Duration
}

// figures sums up the latest answers.
type figures struct {
	Briefs, Degraded, Rejected int
	// Usual is the 95th percentile of the latencies.
	Usual   time.Duration
	Slowest timedBrief
	// Period words the time that they cover, and silence is how long nothing has been stored.
	Period  string
	silence time.Duration
}

// readFigures goes by the stream, not by a worker's metrics, so that every worker shows the same, also after a restart.
func (i *inspector) readFigures(ctx context.Context) (figures, error) {
	f := figures{Period: "in 10 min"}
	stream, err := i.openStream(ctx)
	if err != nil {
		return f, err
	}
	info := stream.Stream.CachedInfo()
	now := cmp.Or(info.TimeStamp, time.Now())
	f.silence = now.Sub(info.State.LastTime)
	span := journal.Range{Subjects: i.Namespace.Events([]string{subject.Ready, subject.Rejected}, "*")}
	if span.After, err = stream.SeqAt(ctx, now.Add(-figuresWindow)); err != nil {
		return f, err
	}
	if info.State.LastSeq > span.After+readSeqs {
		span.After = info.State.LastSeq - readSeqs
		first, _, err := stream.Next(ctx, ">", span.After)
		if err != nil {
			return f, err
		}
		f.Period = "in " + formatDuration(now.Sub(first.Time).Round(time.Second))
	}
	byTask := map[uint64]journal.Position{}
	err = stream.Scan(ctx, span, func(record journal.Record) error {
		if kind, _ := i.Namespace.Split(record.Subject); kind == subject.Rejected {
			f.Rejected++
		} else if task := f.countReady(record); task != 0 {
			byTask[task] = record.Position
		}
		return nil
	})
	if err == nil {
		err = f.addLatencies(ctx, stream, byTask)
	}
	return f, err
}

// countReady returns the sequence of the brief's task, or 0 if that waited. It passes over the brief's text.
func (f *figures) countReady(record journal.Record) uint64 {
	var task event.Task
	brief := gjson.GetBytes(record.Data, "brief")
	seq := brief.Get("seq").Uint()
	if seq == 0 || task.UnmarshalJSON(record.Data) != nil {
		return 0
	}
	f.Briefs++
	if brief.Get("degraded").Bool() {
		f.Degraded++
	}
	if task.Waits() {
		return 0
	}
	return seq
}

func (f *figures) addLatencies(ctx context.Context, stream *journal.Journal, byTask map[uint64]journal.Position) error {
	var timed []timedBrief
	tasks := slices.Sorted(maps.Keys(byTask))
	err := stream.Each(ctx, tasks[max(len(tasks)-timedBriefs, 0):], func(task journal.Record) error {
		ready := byTask[task.Seq]
		timed = append(timed, timedBrief{ready, ready.Time.Sub(task.Time)})
		return nil
	})
	if len(timed) > 0 {
		slices.SortFunc(timed, func(a, b timedBrief) int { return cmp.Compare(a.Latency, b.Latency) })
		f.Usual = timed[(95*len(timed)-1)/100].Latency
		f.Slowest = timed[len(timed)-1]
	}
	return err
}
