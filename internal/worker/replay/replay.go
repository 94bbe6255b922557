// Package replay briefs past tasks again from the log: all of a session's under other settings, or one to explain it.
// It reads the stream and stores nothing there.
package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Config says what to replay, and how.
type Config struct {
	Journal *journal.Journal
	Session string
	Brief   enrich.Config
	// Index.Dir is where a replay makes its temporary folder. Default: the system's.
	Index index.Config
	// WaitLimit is the worker's. Default: 24 hours.
	WaitLimit time.Duration
	// Progress, if set, is told how many tasks have been briefed, of how many.
	Progress func(done, total int)
}

// player plays the log into an engine of its own, and briefs each task when its turn comes.
type player struct {
	Config
	*past
	engine *engine
	// deferred holds the tasks that waited, by the sequence of their ready events.
	deferred map[uint64]pastTask
	report   Report
}

type pastTask struct {
	event.Task
	seq uint64
}

// Run briefs each task from what the stream held before it. A task that waited is briefed as of its release.
func Run(ctx context.Context, config Config) (Report, error) {
	known, err := readPast(ctx, config.Journal, config.Session)
	if err != nil {
		return Report{}, err
	}
	engine, err := openEngine(config, known.sessions)
	if err != nil {
		return Report{}, err
	}
	defer engine.close()
	p := &player{Config: config, past: known, engine: engine, deferred: map[uint64]pastTask{}, report: newReport(config.Session, known)}
	ns := config.Journal.Namespace
	span := journal.Range{Subjects: append(subjectsOf(ns, subject.Logged, known.sessions), ns.Event(subject.Ready, config.Session)), Through: known.through}
	err = config.Journal.Scan(ctx, span, func(record journal.Record) error { return p.play(ctx, record) })
	return p.report.finish(), err
}

func (p *player) play(ctx context.Context, record journal.Record) error {
	if task, isRelease := p.deferred[record.Seq]; isRelease {
		delete(p.deferred, record.Seq)
		p.engine.states[p.Session].Expire(record.Time)
		return p.brief(ctx, task)
	}
	e := inbound.Read(p.Journal.Namespace, record)
	if e.Kind == subject.Ready || !slices.Contains(p.sessions, e.Session) {
		return nil
	}
	if err := p.engine.apply(e); err != nil {
		return err
	}
	task, isTask := inbound.As[event.Task](e)
	if !isTask || e.Session != p.Session {
		return nil
	}
	if stored, answered := p.briefs[record.Seq]; answered && task.Waits() {
		p.deferred[stored.at] = pastTask{task, record.Seq}
		return nil
	}
	return p.brief(ctx, pastTask{task, record.Seq})
}

// brief makes a task's brief under the given settings, and at each threshold of the table.
func (p *player) brief(ctx context.Context, task pastTask) error {
	briefOf := func(tried event.Task) event.Brief { return p.engine.brief(ctx, task.seq, tried) }
	task.AutoSearch.Explain = new(false)
	now := briefOf(task.Task)
	p.report.addTask(task, now, p.briefs[task.seq], func(hit Found) bool { return p.holds(ctx, hit) })

	finished := slices.DeleteFunc(slices.Clone(task.DependsOn), func(id string) bool { return slices.Contains(now.Missing, id) })
	for i := range p.report.Thresholds {
		row, tried := &p.report.Thresholds[i], task.Task
		tried.AutoSearch.MinScore = &row.MinScore
		row.add(briefOf(tried))
		if len(finished) > 0 {
			tried.DependsOn = nil
			row.addDependencies(finished, briefOf(tried))
		}
	}
	if p.Progress != nil {
		p.Progress(len(p.report.Tasks), p.tasks)
	}
	return ctx.Err()
}

// holds reports whether the log, as far as it has been played, has a document.
func (p *player) holds(ctx context.Context, hit Found) bool {
	searcher, err := p.engine.searcher(ctx, cmp.Or(hit.Scope, p.Session))
	if err == nil {
		_, err = searcher.Get(ctx, hit.Key)
	}
	return err == nil
}
