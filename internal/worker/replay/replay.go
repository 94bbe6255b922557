// Package replay briefs a session's past tasks again under other settings. It reads the stream and stores nothing there.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief"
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
	Index   index.Config
	// Progress, if set, is told how many tasks have been briefed, of how many.
	Progress func(done, total int)
}

// patience replaces the deadline: nobody waits for these briefs, and a degraded one would mislead.
const patience = 10 * time.Minute

// player plays the log into a memory of its own, and briefs each task when its turn comes.
type player struct {
	Config
	*past
	memory *taskbrief.Memory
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
	config.Brief.Deadline = patience
	known, err := readPast(ctx, config.Journal, config.Session)
	if err != nil {
		return Report{}, err
	}
	memory, err := taskbrief.Open("", taskbrief.WithBriefs(config.Brief), taskbrief.WithIndexes(config.Index))
	if err != nil {
		return Report{}, err
	}
	defer memory.Close()
	p := &player{Config: config, past: known, memory: memory, deferred: map[uint64]pastTask{}, report: newReport(config.Session, known)}
	span := journal.Range{Subjects: subjectsOf(config.Journal.Namespace, known.sessions), Through: known.through}
	err = config.Journal.Scan(ctx, span, func(record journal.Record) error { return p.play(ctx, record) })
	return p.report.finish(), err
}

func (p *player) play(ctx context.Context, record journal.Record) error {
	if task, isRelease := p.deferred[record.Seq]; isRelease {
		delete(p.deferred, record.Seq)
		task.AsOf = record.Time
		return p.brief(ctx, task)
	}
	e := inbound.Read(p.Journal.Namespace, record)
	if e.Kind == subject.Ready || !slices.Contains(p.sessions, e.Session) {
		return nil
	}
	input, _ := e.Input()
	if input == nil {
		return nil // it was rejected
	}
	if err := p.memory.AddAt(ctx, e.Session, e.Position, input); err != nil {
		return fmt.Errorf("index event %d: %w", record.Seq, err)
	}
	task, isTask := input.(event.Task)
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
	var failure error
	briefOf := func(task event.Task) event.Brief {
		brief, err := p.memory.Brief(ctx, p.Session, task)
		failure = cmp.Or(failure, err)
		return brief
	}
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
	return cmp.Or(failure, ctx.Err())
}

// holds reports whether the log, as far as it has been played, has a document.
func (p *player) holds(ctx context.Context, hit Found) bool {
	_, err := p.memory.Get(ctx, cmp.Or(hit.Scope, p.Session), hit.Key)
	return err == nil
}
